package buckettest

import (
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"hash/crc64"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Object is a stored object or part.
type Object struct {
	Data     []byte
	Modified time.Time
	tag, crc string
}

func newObject(data []byte) Object {
	crc := strconv.FormatUint(crc64.Checksum(data, crc64.MakeTable(crc64.ECMA)), 10)
	return Object{Data: data, Modified: time.Now().UTC(), tag: fmt.Sprintf(`"%X"`, md5.Sum(data)), crc: crc}
}

type upload struct {
	key     string
	started time.Time
	parts   map[int]Object
}

func (s *Server) serveObject(w http.ResponseWriter, r *http.Request, key string) *Refusal {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return s.read(w, r, key)
	}
	if r.ContentLength < 0 {
		return Refuse(http.StatusLengthRequired, "MissingContentLength", "The request has no length.")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Refuse(http.StatusBadRequest, "IncompleteBody", "The body is shorter than its length.")
	}
	if stated := r.Header.Get("Content-MD5"); stated != "" {
		if sum := md5.Sum(body); stated != base64.StdEncoding.EncodeToString(sum[:]) {
			return Refuse(http.StatusBadRequest, s.dialect.BadDigest, "The body differs from its Content-MD5.")
		}
	}
	received, query := newObject(body), r.URL.Query()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case query.Has("uploadId"):
		return s.continueUpload(w, r, key, received)
	case r.Method == http.MethodPost && query.Has("uploads"):
		id := rand.Text()
		s.uploads[id] = &upload{key: key, started: time.Now().UTC(), parts: map[int]Object{}}
		writeXML(w, http.StatusOK, struct {
			XMLName xml.Name `xml:"InitiateMultipartUploadResult"`
			Key     string
			ID      string `xml:"UploadId"`
		}{Key: key, ID: id})
	case r.Method == http.MethodPut:
		return s.store(w, r, key, received)
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	default:
		return Refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "An object does not take this method.")
	}
	return nil
}

func (s *Server) describe(w http.ResponseWriter, object Object) {
	w.Header().Set("ETag", object.tag)
	w.Header().Set(s.dialect.HeaderPrefix+"hash-crc64ecma", object.crc)
}

func (s *Server) store(w http.ResponseWriter, r *http.Request, key string, object Object) *Refusal {
	_, taken := s.objects[key]
	if taken && !s.versioned && r.Header.Get(s.dialect.HeaderPrefix+"forbid-overwrite") == "true" {
		return Refuse(http.StatusConflict, "FileAlreadyExists", "The object exists and may not be overwritten.")
	}
	s.objects[key] = object
	s.describe(w, object)
	return nil
}

func (s *Server) read(w http.ResponseWriter, r *http.Request, key string) *Refusal {
	s.mu.Lock()
	object, found := s.objects[key]
	s.mu.Unlock()
	if !found {
		return Refuse(http.StatusNotFound, "NoSuchKey", "The key does not exist.")
	}
	data, status := object.Data, http.StatusOK
	var first, last int
	if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil && first <= last {
		switch lax := s.dialect.LaxRanges && r.Header.Get(s.dialect.HeaderPrefix+"range-behavior") != "standard"; {
		case lax && last >= len(data): // the whole object is sent
		case first >= len(data):
			return Refuse(http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range starts after the end.")
		default:
			last = min(last, len(data)-1)
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, len(data)))
			data, status = data[first:last+1], http.StatusPartialContent
		}
	}
	// The checksum is the whole object's, also for a range.
	s.describe(w, object)
	w.Header().Set("Last-Modified", object.Modified.Format(http.TimeFormat))
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data)
	return nil
}

func (s *Server) continueUpload(w http.ResponseWriter, r *http.Request, key string, received Object) *Refusal {
	id := r.URL.Query().Get("uploadId")
	open := s.uploads[id]
	if open == nil || open.key != key {
		return Refuse(http.StatusNotFound, "NoSuchUpload", "The upload does not exist.")
	}
	switch r.Method {
	case http.MethodPut:
		number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
		if number < 1 || number > 10000 {
			return Refuse(http.StatusBadRequest, "InvalidArgument", "Parts are numbered from 1 to 10000.")
		}
		open.parts[number] = received
		s.describe(w, received)
	case http.MethodDelete:
		delete(s.uploads, id)
		w.WriteHeader(http.StatusNoContent)
	default:
		whole, refusal := s.join(open, received.Data)
		if refusal == nil {
			refusal = s.store(w, r, key, whole)
		}
		if refusal != nil {
			return refusal
		}
		delete(s.uploads, id)
		writeXML(w, http.StatusOK, struct {
			XMLName   xml.Name `xml:"CompleteMultipartUploadResult"`
			Key, ETag string
		}{Key: key, ETag: whole.tag})
	}
	return nil
}

func (s *Server) join(open *upload, request []byte) (Object, *Refusal) {
	var asked struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	if xml.Unmarshal(request, &asked) != nil || len(asked.Part) == 0 {
		return Object{}, Refuse(http.StatusBadRequest, "MalformedXML", "The body lists no parts.")
	}
	var data []byte
	for i, named := range asked.Part {
		switch part, found := open.parts[named.PartNumber]; {
		case !found || part.tag != named.ETag:
			return Object{}, Refuse(http.StatusBadRequest, "InvalidPart", "A part is missing or has another tag.")
		case i > 0 && named.PartNumber <= asked.Part[i-1].PartNumber:
			return Object{}, Refuse(http.StatusBadRequest, "InvalidPartOrder", "The parts are out of order.")
		case i < len(asked.Part)-1 && len(part.Data) < s.dialect.SmallestPart:
			return Object{}, Refuse(http.StatusBadRequest, "EntityTooSmall", "A part is too small.")
		default:
			data = append(data, part.Data...)
		}
	}
	return newObject(data), nil
}
