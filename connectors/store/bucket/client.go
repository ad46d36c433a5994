package bucket

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"lakefeed/connectors/store"
)

const longestRefusal = 64 << 10

// NewClient returns an HTTP client that fails with a *Reply on any status but
// 2xx, because the OSS SDK loses the status of a redirect or of a gateway's error
// page. A nil proxy means the environment's. Requests are timed by their contexts.
func NewClient(proxy *url.URL) *http.Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		// The servers close a connection that was idle for a minute.
		IdleConnTimeout:     50 * time.Second,
		MaxIdleConnsPerHost: 32,
		WriteBufferSize:     64 << 10,
		// Otherwise an object stored with Content-Encoding: gzip would be unpacked when read whole, but not in ranges.
		DisableCompression: true,
	}
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &http.Client{Transport: refusals{transport}}
}

type refusals struct{ next http.RoundTripper }

func (t refusals) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestRefusal))
	if err != nil {
		// Without its code, a 404 or 409 would be taken for another refusal.
		return nil, err
	}
	// The other elements can quote the request, session token included.
	var said struct{ Code, Message, Endpoint string }
	_ = xml.Unmarshal(body, &said)
	if said.Endpoint != "" {
		said.Message += " (the bucket's endpoint is " + said.Endpoint + ")"
	}
	return nil, &Reply{Status: response.StatusCode, Code: cmp.Or(said.Code, http.StatusText(response.StatusCode)), Message: said.Message}
}

// WithoutURL drops the address, which may hold a token, from an HTTP client's error.
func WithoutURL(err error) error {
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		return unsent.Err
	}
	return err
}

// ParseEndpoint reads a host with an optional scheme, https by default.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(strings.TrimSuffix(endpoint, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Path != "" || u.RawQuery != "" {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("an endpoint is a host, with an optional http:// or https:// and port, and nothing more")
	}
	return u, nil
}

// Described returns the object that the headers of a reply to HEAD describe.
func Described(header http.Header) (object store.Object, err error) {
	if object.Size, err = strconv.ParseInt(header.Get("Content-Length"), 10, 64); err == nil {
		object.Modified, err = http.ParseTime(header.Get("Last-Modified"))
	}
	if err != nil {
		return object, &Reply{Message: fmt.Sprintf("the server gave no size or time for the object: %v", err)}
	}
	return object, nil
}
