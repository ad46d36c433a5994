// Package schemaregistry reads Avro schemas from a server that speaks the protocol of
// Confluent's schema registry.
package schemaregistry

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"lakefeed/internal/retry"
)

const (
	timeout       = 15 * time.Second
	maxReplyBytes = 16 << 20
	maxReferences = 1000
	// missingFor is how long an unknown ID is not asked for again.
	missingFor = 10 * time.Second
	keptIDs    = 10_000
	// The error_code of a schema that the registry does not have.
	schemaNotFound = 40403
)

var (
	// ErrNotFound means that the registry has no Avro schema with the ID.
	ErrNotFound = errors.New("schema not found")
	// ErrUnavailable marks a failure that may pass.
	ErrUnavailable = retry.Transient(errors.New("the schema registry is unavailable"))
)

// Config is the way to a registry.
type Config struct {
	URL, Username, Password string
	TLS                     *tls.Config
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client

	lock  sync.Mutex
	known map[uint32]answer
}

type answer struct {
	schemas []string
	err     error
	at      time.Time
}

// New makes no request.
func New(config Config) *Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS, IdleConnTimeout: time.Minute}
	config.URL = strings.TrimSuffix(config.URL, "/")
	return &Client{config: config, http: &http.Client{Transport: transport, Timeout: timeout}}
}

type document struct {
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
	ErrorCode int `json:"error_code"`
}

// Check shows that the registry answers and takes the login.
func (c *Client) Check(ctx context.Context) error {
	if _, err := c.get(ctx, "/schemas/ids/1"); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Schemas returns the schema with an ID, after all those that it refers to.
func (c *Client) Schemas(ctx context.Context, id uint32) ([]string, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	a, known := c.known[id]
	if known && (a.err == nil || time.Since(a.at) < missingFor) {
		return a.schemas, a.err
	}
	a = answer{at: time.Now()}
	if a.err = c.collect(ctx, fmt.Sprint("/schemas/ids/", id), map[string]bool{}, &a.schemas); a.err == nil || errors.Is(a.err, ErrNotFound) {
		if c.known == nil || len(c.known) == keptIDs {
			c.known = map[uint32]answer{}
		}
		c.known[id] = a
	}
	return a.schemas, a.err
}

func (c *Client) collect(ctx context.Context, path string, seen map[string]bool, schemas *[]string) error {
	if seen[path] = true; len(seen) > maxReferences {
		return fmt.Errorf("%w: it refers to over %d others", ErrNotFound, maxReferences)
	}
	d, err := c.get(ctx, path)
	if err != nil {
		return err
	}
	if d.SchemaType != "" && d.SchemaType != "AVRO" {
		return fmt.Errorf("%w: it is of type %s", ErrNotFound, d.SchemaType)
	}
	for _, reference := range d.References {
		// A version that was soft-deleted is still part of the schemas that use it.
		if path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(reference.Subject), reference.Version); !seen[path] {
			if err := c.collect(ctx, path, seen, schemas); err != nil {
				return err
			}
		}
	}
	*schemas = append(*schemas, d.Schema)
	return nil
}

func (c *Client) get(ctx context.Context, path string) (d document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.URL+path, nil)
	if err != nil {
		return d, err
	}
	if c.config.Username != "" {
		request.SetBasicAuth(c.config.Username, c.config.Password)
	}
	reply, err := c.http.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return d, fmt.Errorf("schema registry: %w; set schemaRegistry.tls.caFile", err)
	} else if err != nil {
		return d, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	switch status, unparsed := reply.StatusCode, json.Unmarshal(body, &d); {
	case err != nil || status >= 500 || status == http.StatusTooManyRequests:
		return d, errors.Join(fmt.Errorf("%w: %s answers %s", ErrUnavailable, c.config.URL, reply.Status), err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return d, fmt.Errorf("the schema registry at %s answers %s; check its username and password", c.config.URL, reply.Status)
	case d.ErrorCode == schemaNotFound:
		return d, ErrNotFound
	case status != http.StatusOK || unparsed != nil || d.Schema == "":
		return d, fmt.Errorf("%s%s answers %s, and not with a schema; check schemaRegistry.url", c.config.URL, path, reply.Status)
	}
	return d, nil
}
