// Package osstest is a stand-in for OSS, its token service and an instance's
// metadata service, on loopback. It follows the API documentation, not the SDK.
package osstest

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/store/bucket/buckettest"
)

// The one bucket, and the one role.
const (
	Bucket  = "lake"
	Region  = "cn-hangzhou"
	RoleARN = "acs:ram::1234567890123456:role/lake-writer"
	// Domain is a domain of the bucket's own.
	Domain = "data.example.invalid"
)

// Server is the bucket. Its URL is an endpoint.
type Server struct{ *buckettest.Server }

// Start serves an empty bucket until the test ends.
func Start(t testing.TB) Server {
	return Server{buckettest.Start(t, buckettest.Dialect{
		HeaderPrefix: "x-oss-", BadDigest: "InvalidDigest", SmallestPart: 100 << 10, LaxRanges: true,
		Authorize: authorize, List: list,
	})}
}

var authorization = regexp.MustCompile(`^OSS4-HMAC-SHA256 Credential=([^/]+)/(\d{8}/([^/]+)/oss/aliyun_v4_request), ?` +
	`(?:AdditionalHeaders=([^,]+), ?)?Signature=([0-9a-f]{64})$`)

func authorize(s *buckettest.Server, r *http.Request) (string, *buckettest.Refusal) {
	bucket, _, _ := strings.Cut(r.Host, ".")
	key := strings.TrimPrefix(r.URL.Path, "/")
	if "http://"+r.Host == s.URL {
		bucket, key, _ = strings.Cut(key, "/")
	} else if r.Host == Domain {
		bucket = Bucket
	}
	if bucket != Bucket {
		return "", buckettest.Refuse(http.StatusNotFound, "NoSuchBucket", "The bucket does not exist.")
	}
	stated := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	signedAt, err := time.Parse("20060102T150405Z", r.Header.Get("x-oss-date"))
	if stated == nil || err != nil || r.Header.Get("x-oss-content-sha256") != "UNSIGNED-PAYLOAD" {
		return "", buckettest.Refuse(http.StatusForbidden, "AccessDenied", "The request has no V4 signature.")
	}
	switch secret, valid := s.Find(stated[1], r.Header.Get("x-oss-security-token")); {
	case secret == "":
		return "", buckettest.Refuse(http.StatusForbidden, "InvalidAccessKeyId", "The key is unknown.")
	case !valid:
		return "", buckettest.Refuse(http.StatusForbidden, "SecurityTokenExpired", "The token is wrong or has expired.")
	case stated[3] != Region:
		return "", buckettest.Refuse(http.StatusBadRequest, "InvalidArgument",
			"Invalid signing region in Authorization header.")
	case time.Since(signedAt).Abs() > 15*time.Minute:
		return "", buckettest.Refuse(http.StatusForbidden, "RequestTimeTooSkewed", "The request's time is off.")
	case stated[5] != signature(r, "/"+bucket+"/"+key, secret, stated[2], stated[4]):
		return "", buckettest.Refuse(http.StatusForbidden, "SignatureDoesNotMatch", "The signature is wrong.")
	case r.Method == http.MethodPut && r.Header.Get("If-None-Match") != "":
		return "", buckettest.Refuse(http.StatusBadRequest, "NotImplemented", "A put takes no If-None-Match.")
	}
	return key, nil
}

// signature computes a request's signature by OSS's version 4.
func signature(r *http.Request, resource, secret, scope, additional string) string {
	var query, names, headers []string
	for name, values := range r.URL.Query() {
		query = append(query, strings.TrimSuffix(buckettest.Escape(name)+"="+buckettest.Escape(values[0]), "="))
	}
	slices.SortFunc(query, func(a, b string) int {
		return strings.Compare(strings.Split(a, "=")[0], strings.Split(b, "=")[0])
	})
	names = strings.FieldsFunc(additional, func(c rune) bool { return c == ';' })
	for name := range r.Header {
		name = strings.ToLower(name)
		if strings.HasPrefix(name, "x-oss-") || name == "content-type" || name == "content-md5" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		headers = append(headers, name+":"+buckettest.Header(r, name)+"\n")
	}
	canonical := strings.Join([]string{
		r.Method, strings.ReplaceAll(buckettest.Escape(resource), "%2F", "/"), strings.Join(query, "&"),
		strings.Join(headers, ""), additional, "UNSIGNED-PAYLOAD",
	}, "\n")
	text := fmt.Sprintf("OSS4-HMAC-SHA256\n%s\n%s\n%x",
		r.Header.Get("x-oss-date"), scope, sha256.Sum256([]byte(canonical)))
	return fmt.Sprintf("%x", buckettest.MAC(sha256.New, "aliyun_v4"+secret, append(strings.Split(scope, "/"), text)...))
}

// list is ListObjectsV2.
func list(s *buckettest.Server, query url.Values) (any, *buckettest.Refusal) {
	after, err := base64.StdEncoding.DecodeString(query.Get("continuation-token"))
	if err != nil || query.Get("list-type") != "2" {
		return nil, buckettest.Refuse(http.StatusBadRequest, "InvalidArgument", "The token or the list type is wrong.")
	}
	listing, last, refusal := s.Page(query, string(after), 100)
	page := struct {
		buckettest.Listing
		NextContinuationToken string `xml:",omitempty"`
	}{Listing: listing}
	if listing.IsTruncated {
		page.NextContinuationToken = listing.Encode(base64.StdEncoding.EncodeToString([]byte(last)))
	}
	return page, refusal
}
