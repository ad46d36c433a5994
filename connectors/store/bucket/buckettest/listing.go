package buckettest

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const listingTime = "2006-01-02T15:04:05.000Z"

// Listing is the part of a page that both vendors spell alike.
type Listing struct {
	XMLName        xml.Name `xml:"ListBucketResult"`
	EncodingType   string   `xml:",omitempty"`
	IsTruncated    bool
	Contents       []listed
	CommonPrefixes []struct{ Prefix string }
}

type listed struct {
	Key, LastModified string
	Size              int
}

// Page lists what follows after, by the query's prefix, delimiter, max-keys and encoding-type.
// It also returns its last key or folder, not encoded.
func (s *Server) Page(query url.Values, after string, defaultSize int) (page Listing, last string, refusal *Refusal) {
	size, err := strconv.Atoi(cmp.Or(query.Get("max-keys"), strconv.Itoa(defaultSize)))
	if err != nil || size < 1 || size > 1000 {
		return page, "", Refuse(http.StatusBadRequest, "InvalidArgument", "max-keys is from 1 to 1000.")
	}
	prefix, delimiter := query.Get("prefix"), query.Get("delimiter")
	page.EncodingType, last = query.Get("encoding-type"), after
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if time.Since(s.objects[key].Modified) < s.listDelay {
			continue
		}
		rest, inside := strings.CutPrefix(key, prefix)
		name, _, folded := strings.Cut(rest, delimiter)
		folded = folded && delimiter != ""
		if folded {
			key = prefix + name + delimiter
		}
		if !inside || key <= last {
			continue
		}
		page.IsTruncated = len(page.Contents)+len(page.CommonPrefixes) == min(size, s.pageSize)
		if page.IsTruncated {
			break
		}
		last = key
		if folded {
			page.CommonPrefixes = append(page.CommonPrefixes, struct{ Prefix string }{page.Encode(key)})
			continue
		}
		object := s.objects[key]
		modified := object.Modified.Format(listingTime)
		page.Contents = append(page.Contents, listed{page.Encode(key), modified, len(object.Data)})
	}
	return page, last, nil
}

// Encode spells a key or marker as the listing was asked to.
func (l Listing) Encode(text string) string {
	if l.EncodingType == "url" {
		return Escape(text)
	}
	return text
}

type uploadListing struct {
	XMLName xml.Name `xml:"ListMultipartUploadsResult"`
	Upload  []listedUpload
}

type listedUpload struct {
	Key, Initiated string
	ID             string `xml:"UploadId"`
}

func (s *Server) listUploads(query url.Values) (page uploadListing) {
	spelling := Listing{EncodingType: query.Get("encoding-type")}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, u := range s.uploads {
		if strings.HasPrefix(u.key, query.Get("prefix")) {
			page.Upload = append(page.Upload, listedUpload{spelling.Encode(u.key), u.started.Format(listingTime), id})
		}
	}
	return page
}
