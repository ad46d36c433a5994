// Package buckettest is what the stand-ins for OSS and COS share: a bucket in
// memory on loopback, its keys, and the tests that both stores must pass. It uses
// none of the vendors' SDKs, so that it checks them. Start at Server, and at Run for the tests.
package buckettest

import (
	"crypto/hmac"
	"encoding/xml"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// Refusal is an error reply.
type Refusal struct {
	XMLName       xml.Name `xml:"Error"`
	Status        int      `xml:"-"`
	Code, Message string
}

// Refuse makes a Refusal.
func Refuse(status int, code, message string) *Refusal {
	return &Refusal{Status: status, Code: code, Message: message}
}

// Dialect is what differs between the vendors.
type Dialect struct {
	// HeaderPrefix starts the names of the vendor's headers, as in "x-oss-".
	HeaderPrefix string
	// BadDigest is the code for a body that differs from its Content-MD5.
	BadDigest string
	// SmallestPart holds for every part but the last.
	SmallestPart int
	// LaxRanges answers a range that passes the end with the whole object, unless asked not to.
	LaxRanges bool
	// Authorize checks a request's address and signature, and returns its object's key.
	Authorize func(*Server, *http.Request) (key string, refusal *Refusal)
	// List returns the XML document that answers a listing.
	List func(*Server, url.Values) (any, *Refusal)
}

// Interceptor stands between the client and the bucket.
type Interceptor func(w http.ResponseWriter, r *http.Request, bucket http.Handler)

// Server is one bucket. It serves as an HTTP proxy too, so that a client can use any host name.
type Server struct {
	URL string
	Keys
	dialect Dialect

	mu          sync.Mutex
	objects     map[string]Object
	uploads     map[string]*upload
	versioned   bool
	pageSize    int
	listDelay   time.Duration
	interceptor Interceptor
}

// Start serves an empty bucket until the test ends.
func Start(t testing.TB, dialect Dialect) *Server {
	s := &Server{dialect: dialect, objects: map[string]Object{}, uploads: map[string]*upload{}, pageSize: 1000}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		interceptor := s.interceptor
		s.mu.Unlock()
		if interceptor == nil {
			s.serve(w, r)
			return
		}
		interceptor(w, r, http.HandlerFunc(s.serve))
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// EnableVersioning makes the bucket ignore forbid-overwrite, as the real ones then do.
func (s *Server) EnableVersioning() { s.locked(func() { s.versioned = true }) }

// SetPageSize ends pages early, as the real servers may.
func (s *Server) SetPageSize(entries int) { s.locked(func() { s.pageSize = entries }) }

// DelayListings leaves objects younger than delay out of listings, as COS says that it may.
func (s *Server) DelayListings(delay time.Duration) { s.locked(func() { s.listDelay = delay }) }

// Intercept sends requests through interceptor, or straight to the bucket if it is nil.
func (s *Server) Intercept(interceptor Interceptor) { s.locked(func() { s.interceptor = interceptor }) }

// Objects returns what the bucket holds.
func (s *Server) Objects() (objects map[string]Object) {
	s.locked(func() { objects = maps.Clone(s.objects) })
	return objects
}

// OpenUploads counts the multipart uploads that were neither completed nor aborted.
func (s *Server) OpenUploads() (n int) {
	s.locked(func() { n = len(s.uploads) })
	return n
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	key, refusal := s.dialect.Authorize(s, r)
	switch {
	case refusal != nil:
	case key != "":
		refusal = s.serveObject(w, r, key)
	case r.Method != http.MethodGet:
		refusal = Refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "A bucket can only be listed here.")
	case r.URL.Query().Has("uploads"):
		writeXML(w, http.StatusOK, s.listUploads(r.URL.Query()))
	default:
		var listing any
		listing, refusal = s.dialect.List(s, r.URL.Query())
		if refusal == nil {
			writeXML(w, http.StatusOK, listing)
		}
	}
	if refusal != nil {
		writeXML(w, refusal.Status, refusal)
	}
}

func writeXML(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprint(w, xml.Header)
	_ = xml.NewEncoder(w).Encode(document)
}

// Escape percent-encodes all but RFC 3986's unreserved characters, as every signature here does.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// MAC is the HMAC of each text in turn, keyed by the one before.
func MAC(algorithm func() hash.Hash, key string, texts ...string) []byte {
	sum := []byte(key)
	for _, text := range texts {
		mac := hmac.New(algorithm, sum)
		mac.Write([]byte(text))
		sum = mac.Sum(nil)
	}
	return sum
}

// Header is r.Header.Get that knows Host too.
func Header(r *http.Request, name string) string {
	if name == "host" {
		return r.Host
	}
	return strings.TrimSpace(r.Header.Get(name))
}
