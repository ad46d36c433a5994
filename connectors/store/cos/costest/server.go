// Package costest is a stand-in for COS, its token service and an instance's
// metadata service, on loopback. It follows the API documentation, not the SDK.
package costest

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/store/bucket/buckettest"
)

// The one bucket, and the one role.
const (
	Bucket  = "lake-1250000000"
	Region  = "ap-guangzhou"
	RoleARN = "qcs::cam::uin/100000000001:roleName/lake-writer"
	// Domain is a domain of the bucket's own.
	Domain = "data.example.invalid"
)

// Server is the bucket. Its URL is an endpoint.
type Server struct{ *buckettest.Server }

// Start serves an empty bucket until the test ends.
func Start(t testing.TB) Server {
	return Server{buckettest.Start(t, buckettest.Dialect{
		HeaderPrefix: "x-cos-", BadDigest: "BadDigest", SmallestPart: 1 << 20, Authorize: authorize, List: list,
	})}
}

func authorize(s *buckettest.Server, r *http.Request) (string, *buckettest.Refusal) {
	if "http://"+r.Host != s.URL && r.Host != Domain && !strings.HasPrefix(r.Host, Bucket+".") {
		return "", buckettest.Refuse(http.StatusNotFound, "NoSuchBucket", "The bucket does not exist.")
	}
	stated := map[string]string{}
	for field := range strings.SplitSeq(r.Header.Get("Authorization"), "&") {
		name, value, _ := strings.Cut(field, "=")
		stated[name] = value
	}
	var from, until int64
	keyTime := stated["q-key-time"]
	_, err := fmt.Sscanf(keyTime, "%d;%d", &from, &until)
	if err != nil || stated["q-sign-algorithm"] != "sha1" || stated["q-sign-time"] != keyTime {
		return "", buckettest.Refuse(http.StatusForbidden, "AccessDenied", "The request has no signature.")
	}
	headers, parameters := names(stated["q-header-list"]), names(stated["q-url-param-list"])
	switch secret, valid := s.Find(stated["q-ak"], r.Header.Get("x-cos-security-token")); {
	case !valid:
		return "", buckettest.Refuse(http.StatusForbidden, "InvalidAccessKeyId",
			"The key is unknown, or its token is wrong or has expired.")
	case time.Now().Unix() < from || time.Now().Unix() > until:
		return "", buckettest.Refuse(http.StatusForbidden, "AccessDenied", "Request has expired")
	case !slices.Contains(headers, "host") || len(parameters) != len(r.URL.Query()):
		return "", buckettest.Refuse(http.StatusForbidden, "AccessDenied",
			"The host and every parameter must be signed.")
	case stated["q-signature"] != signature(r, signKey(secret, keyTime), keyTime, headers, parameters):
		return "", buckettest.Refuse(http.StatusForbidden, "SignatureDoesNotMatch", "The signature is wrong.")
	}
	return strings.TrimPrefix(r.URL.Path, "/"), nil
}

func names(list string) []string {
	return slices.Sorted(slices.Values(strings.FieldsFunc(list, func(c rune) bool { return c == ';' })))
}

func signKey(secret, keyTime string) string {
	return fmt.Sprintf("%x", buckettest.MAC(sha1.New, secret, keyTime))
}

func signature(r *http.Request, key, keyTime string, headers, parameters []string) string {
	query := map[string]string{}
	for name, values := range r.URL.Query() {
		query[strings.ToLower(buckettest.Escape(name))] = values[0]
	}
	join := func(names []string, value func(string) string) string {
		pairs := make([]string, len(names))
		for i, name := range names {
			pairs[i] = name + "=" + buckettest.Escape(value(name))
		}
		return strings.Join(pairs, "&")
	}
	request := fmt.Sprintf("%s\n%s\n%s\n%s\n", strings.ToLower(r.Method), r.URL.Path,
		join(parameters, func(name string) string { return query[name] }),
		join(headers, func(name string) string { return buckettest.Header(r, name) }))
	text := fmt.Sprintf("sha1\n%s\n%x\n", keyTime, sha1.Sum([]byte(request)))
	return fmt.Sprintf("%x", buckettest.MAC(sha1.New, key, text))
}

// list is GET Bucket.
func list(s *buckettest.Server, query url.Values) (any, *buckettest.Refusal) {
	listing, last, refusal := s.Page(query, query.Get("marker"), 1000)
	page := struct {
		buckettest.Listing
		NextMarker string `xml:",omitempty"`
	}{Listing: listing}
	if listing.IsTruncated {
		page.NextMarker = listing.Encode(last)
	}
	return page, refusal
}
