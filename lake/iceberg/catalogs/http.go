package catalogs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"lakefeed/connectors/auth"
	"lakefeed/lake/iceberg"
)

// lazy is a value that is made at its first use. Unlike sync.OnceValues, it tries again after a failure.
type lazy[T any] struct {
	mu    sync.Mutex
	value T
	isSet bool
}

func (l *lazy[T]) get(create func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isSet {
		return l.value, nil
	}
	value, err := create()
	if err == nil {
		l.value = value
		l.isSet = true
	}
	return value, err
}

// httpClient carries the requests of REST and Glue. It reads its TLS files at its first request.
type httpClient struct {
	loadTLS auth.TLSLoader
	client  lazy[*http.Client]
}

// exchange makes one request, and returns any response that arrives whole, with its body read and closed.
func (c *httpClient) exchange(request *http.Request) (*http.Response, []byte, error) {
	ctx := request.Context()
	client, err := c.client.get(func() (*http.Client, error) { return auth.NewHTTPClient(c.loadTLS, requestTimeout) })
	if err != nil {
		return nil, nil, fromAuth(ctx, err)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, connectionError(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, iceberg.MaxMetadataBytes+1))
	if err != nil {
		return nil, nil, unavailable(ctx, err)
	}
	if len(body) > iceberg.MaxMetadataBytes {
		return nil, nil, fmt.Errorf("its answer is past the limit of %d MiB", iceberg.MaxMetadataBytes>>20)
	}
	return response, body, nil
}

// Do is exchange as the AWS SDK calls it.
func (c *httpClient) Do(request *http.Request) (*http.Response, error) {
	response, body, err := c.exchange(request)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// statusError is a server's error reply.
type statusError struct {
	status int
	// kind is the server's name for the error. It is empty if the reply was not in the catalog's format.
	kind    string
	message string
}

// newStatusError keeps the request's secrets out of a message that repeats them.
func newStatusError(status int, kind, message string, secrets ...string) *statusError {
	return &statusError{status: status, kind: kind, message: truncate(auth.Redact(message, secrets...))}
}

func (e *statusError) Error() string {
	return strings.TrimRight(fmt.Sprintf("it answered %d %s: %s", e.status, e.kind, e.message), ": ")
}

func truncate(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}

// statusOf returns the HTTP status of a server's permanent refusal, and 0 for any other error.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*statusError](err); ok {
		return reply.status
	}
	return 0
}

// kindOf returns the server's name for a permanent refusal in the catalog's format, and "" for any other error.
func kindOf(err error) string {
	if reply, ok := errors.AsType[*statusError](err); ok {
		return reply.kind
	}
	return ""
}

func newRequest(ctx context.Context, method, address string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "lakefeed")
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}
