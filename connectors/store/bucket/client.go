package bucket

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
)

const maxErrorBodyBytes = 64 << 10

// NewClient returns an HTTP client that fails with a *Reply on any status but
// 2xx, because the OSS SDK loses the status of a redirect or of a gateway's error
// page. A nil proxy means the environment's. Requests are timed by their contexts.
func NewClient(proxy *url.URL) *http.Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: auth.DialTimeout}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		// The servers close a connection that was idle for a minute.
		IdleConnTimeout:     50 * time.Second,
		MaxIdleConnsPerHost: 32,
		WriteBufferSize:     64 << 10,
		// Otherwise an object with Content-Encoding: gzip would be unpacked when read whole, but not in ranges.
		DisableCompression: true,
	}
	if proxy != nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &http.Client{Transport: replyTransport{transport}}
}

// replyTransport turns an error response into a *Reply.
type replyTransport struct{ next http.RoundTripper }

func (t replyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	if err != nil {
		// Without its code, a 404 or 409 would be taken for another error.
		return nil, err
	}
	// The body's other elements can quote the request, session token included.
	var parsed struct{ Code, Message, Endpoint string }
	_ = xml.Unmarshal(body, &parsed) // a gateway's page leaves only the status
	if parsed.Endpoint != "" {
		parsed.Message += " (the bucket's endpoint is " + parsed.Endpoint + ")"
	}
	code := cmp.Or(parsed.Code, http.StatusText(response.StatusCode))
	return nil, &Reply{Status: response.StatusCode, Code: code, Message: parsed.Message}
}

// ObjectFromHeader returns the size and time that the reply to a HEAD request states.
func ObjectFromHeader(header http.Header) (store.Object, error) {
	size, sizeErr := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	modified, timeErr := http.ParseTime(header.Get("Last-Modified"))
	if err := cmp.Or(sizeErr, timeErr); err != nil {
		return store.Object{}, &Reply{Message: fmt.Sprintf("the server gave no size or time for the object: %v", err)}
	}
	return store.Object{Size: size, Modified: modified}, nil
}

// RangeHeader returns the value of the Range header that asks for length bytes from offset.
func RangeHeader(offset, length int64) string {
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}
