package auth

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"lakefeed/internal/retry"
)

// DialTimeout bounds the opening of a connection to an HTTP service.
const DialTimeout = 5 * time.Second

// NewHTTPClient returns a client for requests that carry a login. loadTLS may be nil.
func NewHTTPClient(loadTLS TLSLoader, timeout time.Duration) (*http.Client, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: DialTimeout}).DialContext,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     30 * time.Second,
	}
	if loadTLS != nil {
		config, err := loadTLS()
		if err != nil {
			// The files were checked at start, so they are probably being replaced.
			return nil, retry.Transient(err)
		}
		transport.TLSClientConfig = config
	}
	return &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: NoRedirects}, nil
}

// NoRedirects is an http.Client's CheckRedirect. A redirect would carry the login to another address.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// ConnectionError classifies the failure of a request that got no answer. The result is transient unless the TLS
// settings are wrong. A transient result does not wrap its cause, so that callers do not mistake the request's
// time-out for the end of their own context.
func ConnectionError(err error) error {
	err = WithoutURL(err)
	if IsUntrusted(err) || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	return retry.Transient(errors.New(err.Error()))
}

// WithoutURL drops the address, which may hold a token, from an HTTP client's error.
func WithoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

// WithScheme puts https:// before an endpoint that has no scheme. An empty endpoint stays empty.
func WithScheme(endpoint string) string {
	if endpoint == "" || strings.Contains(endpoint, "://") {
		return endpoint
	}
	return "https://" + endpoint
}

// ParseEndpoint reads a host with an optional scheme and port.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(WithScheme(endpoint), "/"))
	if err != nil || !IsServerURL(u) || u.Path != "" {
		// The endpoint is not quoted, since it may hold a password.
		return nil, errors.New("an endpoint is a host, with an optional http:// or https:// and port, and nothing more")
	}
	return u, nil
}

// IsServerURL reports whether u is an HTTP address without a login or a query, and so safe to show in errors.
func IsServerURL(u *url.URL) bool {
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Hostname() != "" && u.User == nil && u.RawQuery == ""
}
