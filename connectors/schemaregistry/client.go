// Package schemaregistry reads Avro schemas from a server that speaks the protocol of Confluent's schema registry.
//
// Start at Client.Schemas. The client makes one attempt, and its caller decides how long to wait out ErrUnavailable.
// It needs only two GET routes, and bounds the size of replies and the number of references, so it uses no library.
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

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

const (
	requestTimeout = 15 * time.Second
	maxReplyBytes  = 16 << 20
	maxReferences  = 1000
	// notFoundLife is how long an unknown ID is not asked for again.
	notFoundLife = 10 * time.Second
	// maxCachedIDs is the size at which the cache is emptied.
	maxCachedIDs = 10_000
	// codeSchemaNotFound is the error_code of a schema that the registry does not have.
	codeSchemaNotFound = 40403
)

var (
	// ErrNotFound means that the registry has no Avro schema with the ID.
	ErrNotFound = errors.New("schema not found")
	// ErrUnavailable marks a transient failure.
	ErrUnavailable = retry.Transient(errors.New("the schema registry is unavailable"))
)

// Config says how to reach a registry.
type Config struct {
	URL, Username, Password string
	TLS                     *tls.Config
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client

	// mu is held during requests too, so that many callers with one new ID make one request.
	mu    sync.Mutex
	cache map[uint32]lookup
}

// lookup is the result for one ID: its schemas, or ErrNotFound.
type lookup struct {
	schemas []string
	err     error
	at      time.Time
}

// New makes no request.
func New(config Config) *Client {
	config.URL = strings.TrimSuffix(config.URL, "/")
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS, IdleConnTimeout: time.Minute,
	}
	return &Client{
		config: config,
		http:   &http.Client{Transport: transport, Timeout: requestTimeout},
		cache:  map[uint32]lookup{},
	}
}

// document is the registry's reply: a schema, or an error's code.
type document struct {
	Schema     string      `json:"schema"`
	SchemaType string      `json:"schemaType"`
	References []reference `json:"references"`
	ErrorCode  int         `json:"error_code"`
}

// reference names a schema that another one uses.
type reference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// path returns the route of the referenced schema. It asks for soft-deleted versions too, because other schemas may
// still use them.
func (r reference) path() string {
	return fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(r.Subject), r.Version)
}

// Check tests that the registry answers and accepts the login.
func (c *Client) Check(ctx context.Context) error {
	if _, err := c.get(ctx, "/schemas/ids/1"); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Schemas returns the schemas that the one with this ID refers to, followed by that schema itself.
func (c *Client) Schemas(ctx context.Context, id uint32) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, found := c.cache[id]
	if found && (cached.err == nil || time.Since(cached.at) < notFoundLife) {
		return cached.schemas, cached.err
	}
	schemas, err := c.resolve(ctx, fmt.Sprint("/schemas/ids/", id), map[string]bool{})
	if err == nil || errors.Is(err, ErrNotFound) {
		if len(c.cache) == maxCachedIDs {
			clear(c.cache)
		}
		c.cache[id] = lookup{schemas: schemas, err: err, at: time.Now()}
	}
	return schemas, err
}

// resolve returns the schema at path, after those of its references whose paths are not in seen.
func (c *Client) resolve(ctx context.Context, path string, seen map[string]bool) ([]string, error) {
	seen[path] = true
	if len(seen) > maxReferences {
		return nil, fmt.Errorf("%w: it refers to over %d others", ErrNotFound, maxReferences)
	}
	doc, err := c.get(ctx, path)
	if err != nil {
		return nil, err
	}
	if doc.SchemaType != "" && doc.SchemaType != "AVRO" {
		return nil, fmt.Errorf("%w: it is of type %s", ErrNotFound, doc.SchemaType)
	}
	var schemas []string
	for _, ref := range doc.References {
		if seen[ref.path()] {
			continue
		}
		referenced, err := c.resolve(ctx, ref.path(), seen)
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, referenced...)
	}
	return append(schemas, doc.Schema), nil
}

func (c *Client) get(ctx context.Context, path string) (document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.config.URL+path, nil)
	if err != nil {
		return document{}, err
	}
	if c.config.Username != "" {
		request.SetBasicAuth(c.config.Username, c.config.Password)
	}
	response, err := c.http.Do(request)
	if auth.IsUntrusted(err) {
		return document{}, fmt.Errorf("schema registry: %w; set schemaRegistry.tls.caFile", err)
	}
	if err != nil {
		return document{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer response.Body.Close()
	return c.readDocument(response, path)
}

func (c *Client) readDocument(response *http.Response, path string) (document, error) {
	var doc document
	status := response.StatusCode
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || retry.IsTransientStatus(status) {
		return doc, errors.Join(fmt.Errorf("%w: %s answers %s", ErrUnavailable, c.config.URL, response.Status), err)
	}
	err = json.Unmarshal(body, &doc)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return doc, fmt.Errorf("the schema registry at %s answers %s; check its username and password",
			c.config.URL, response.Status)
	case doc.ErrorCode == codeSchemaNotFound:
		return doc, ErrNotFound
	case status != http.StatusOK || err != nil || doc.Schema == "":
		return doc, fmt.Errorf("%s%s answers %s, and not with a schema; check schemaRegistry.url",
			c.config.URL, path, response.Status)
	}
	return doc, nil
}
