package catalogs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/auth"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// RESTConfig says how to reach a REST catalog.
type RESTConfig struct {
	URI string
	// Warehouse picks one of the server's catalogs.
	Warehouse string
	Headers   map[string]string
	TLS       auth.TLSLoader
	// At most one of Token, OAuth and Identity is set.
	Token    auth.Secret
	OAuth    *auth.OAuthClient
	Identity Identity
	// SigningName is the AWS service that Identity signs for.
	SigningName string
	// Location, if set, says where a new table goes. Otherwise the server chooses.
	Location func(lake.Name) string
	// OpenVended, if set, makes the client ask for vended credentials.
	OpenVended OpenVended
}

// REST implements iceberg.Service.
type REST struct {
	client     *restClient
	location   func(lake.Name) string
	openVended OpenVended

	mu           sync.Mutex
	vendedStores map[lake.Name]*vendedStore
}

// NewREST makes no request.
func NewREST(c RESTConfig) *REST {
	return &REST{
		client:       newRESTClient(c),
		location:     c.Location,
		openVended:   c.OpenVended,
		vendedStores: map[lake.Name]*vendedStore{},
	}
}

// tableReply is the answer to a load, a create and a commit.
type tableReply struct {
	URL         string            `json:"metadata-location"`
	Metadata    json.RawMessage   `json:"metadata"`
	Config      map[string]string `json:"config"`
	Credentials []struct {
		Prefix string            `json:"prefix"`
		Config map[string]string `json:"config"`
	} `json:"storage-credentials"`
}

type createRequest struct {
	Name     string `json:"name"`
	Location string `json:"location,omitempty"`
	Schema   any    `json:"schema"`
	Spec     any    `json:"partition-spec"`
	// Stage asks only for a location and metadata. The table then comes to exist with its first commit.
	Stage      bool              `json:"stage-create"`
	Properties map[string]string `json:"properties"`
}

// escape encodes a part of a URL. Unlike url.PathEscape it encodes the plus sign, which Java's servers read as a space.
func escape(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }

func namespacePath(database string) string { return "namespaces/" + escape(database) }

func tablesPath(database string) string { return namespacePath(database) + "/tables" }

func tablePath(name lake.Name) string { return tablesPath(name.Database) + "/" + escape(name.Table) }

// isNotFound reports a missing table or namespace. A gateway's 404 is not that, nor is a missing warehouse.
func isNotFound(err error) bool {
	kind := kindOf(err)
	return statusOf(err) == http.StatusNotFound && kind != "" && !strings.Contains(kind, "Warehouse")
}

// Load implements iceberg.Service.
func (r *REST) Load(ctx context.Context, name lake.Name) (iceberg.Entry, error) {
	reply, err := r.load(ctx, name)
	if isNotFound(err) {
		return iceberg.Entry{}, nil
	}
	if err != nil {
		return iceberg.Entry{}, err
	}
	return r.entry(ctx, name, reply, nil)
}

func (r *REST) load(ctx context.Context, name lake.Name) (reply tableReply, err error) {
	err = r.client.get(ctx, tablePath(name)+"?snapshots=all", &reply)
	return reply, err
}

// entry completes a reply with its vended store. staged is the create request of a table that has no commit yet.
func (r *REST) entry(
	ctx context.Context, name lake.Name, reply tableReply, staged *createRequest,
) (iceberg.Entry, error) {
	if reply.Metadata == nil {
		return iceberg.Entry{}, r.client.wrap(errors.New("its answer has no table metadata"))
	}
	vended, err := r.vendedStoreFor(ctx, name, reply, staged)
	return iceberg.Entry{URL: reply.URL, Metadata: reply.Metadata, Store: vended}, err
}

// Stage implements iceberg.Service.
func (r *REST) Stage(ctx context.Context, name lake.Name, shape iceberg.Shape) (iceberg.Entry, error) {
	// Some servers stage a table in a namespace that does not exist, and refuse only its commit.
	if err := r.ensureNamespace(ctx, name.Database); err != nil {
		return iceberg.Entry{}, err
	}
	request := r.stageRequest(name, shape)
	reply, err := r.create(ctx, name, request)
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusNotImplemented:
		// AWS's catalogs cannot stage, so create the table outright. If the server objected to something else,
		// it does so again.
		request.Stage = false
		if _, err = r.create(ctx, name, request); err == nil {
			return iceberg.Entry{}, iceberg.ErrTaken // the caller loads the table, as if another writer had made it
		}
	}
	if statusOf(err) == http.StatusConflict {
		return iceberg.Entry{}, fmt.Errorf("%w: %w", iceberg.ErrTaken, err)
	}
	if err != nil {
		return iceberg.Entry{}, err
	}
	return r.entry(ctx, name, reply, &request)
}

func (r *REST) stageRequest(name lake.Name, shape iceberg.Shape) createRequest {
	properties := maps.Clone(shape.Properties)
	properties[table.PropertyFormatVersion] = strconv.Itoa(shape.FormatVersion)
	request := createRequest{
		Name: name.Table, Schema: shape.Schema, Spec: shape.Spec, Stage: true, Properties: properties,
	}
	if r.location != nil {
		request.Location = r.location(name)
	}
	return request
}

// create is safe to retry: staging changes nothing, and a second outright creation is refused.
func (r *REST) create(ctx context.Context, name lake.Name, request createRequest) (reply tableReply, err error) {
	err = r.client.callWithRetries(ctx, http.MethodPost, tablesPath(name.Database), request, &reply)
	return reply, err
}

func (r *REST) ensureNamespace(ctx context.Context, database string) error {
	err := r.client.get(ctx, namespacePath(database), nil)
	if statusOf(err) == http.StatusForbidden {
		// A user who may create tables in a namespace need not be allowed to read its properties.
		return nil
	}
	if !isNotFound(err) {
		return err
	}
	request := map[string]any{"namespace": []string{database}, "properties": struct{}{}}
	err = r.client.callWithRetries(ctx, http.MethodPost, "namespaces", request, nil)
	if err != nil && statusOf(err) != http.StatusConflict {
		return fmt.Errorf("create the namespace %s: %w", database, err)
	}
	return nil
}

// Commit implements iceberg.Service.
func (r *REST) Commit(
	ctx context.Context, name lake.Name, requirements []table.Requirement, updates []table.Update,
) (iceberg.Entry, error) {
	request := map[string]any{
		"identifier":   map[string]any{"namespace": []string{name.Database}, "name": name.Table},
		"requirements": requirements,
		"updates":      updates,
	}
	var reply tableReply
	err := r.client.call(ctx, http.MethodPost, tablePath(name), request, &reply)
	switch status := statusOf(err); {
	case status == http.StatusConflict:
		err = fmt.Errorf("%w: %w: %w", iceberg.ErrRejected, iceberg.ErrTaken, err)
	case status >= 400 && status < 500:
		err = fmt.Errorf("%w: %w", iceberg.ErrRejected, err)
	}
	return iceberg.Entry{URL: reply.URL, Metadata: reply.Metadata}, err
}

// Forget implements iceberg.Directory.
func (r *REST) Forget(ctx context.Context, name lake.Name) error {
	if err := r.client.call(ctx, http.MethodDelete, tablePath(name), nil, nil); !isNotFound(err) {
		return err
	}
	return nil
}

// Names implements iceberg.Directory. It leaves out nested namespaces, and those that it may not read.
func (r *REST) Names(ctx context.Context) ([]lake.Name, error) {
	namespaces, err := r.listNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	var names []lake.Name
	for _, levels := range namespaces {
		if len(levels) != 1 {
			continue
		}
		database := levels[0]
		tables, err := r.listTables(ctx, database)
		if err != nil && !isNotFound(err) && statusOf(err) != http.StatusForbidden {
			return nil, err
		}
		for _, t := range tables {
			names = appendName(names, database, t.Name)
		}
	}
	return names, nil
}

type tableIdentifier struct {
	Name string `json:"name"`
}

// restPage is a page of either listing.
type restPage struct {
	Namespaces  [][]string        `json:"namespaces"`
	Identifiers []tableIdentifier `json:"identifiers"`
	Next        string            `json:"next-page-token"`
}

func (r *REST) listNamespaces(ctx context.Context) ([][]string, error) {
	return collectPages(func(token string) ([][]string, string, error) {
		page, err := r.readPage(ctx, "namespaces", token)
		return page.Namespaces, page.Next, err
	})
}

func (r *REST) listTables(ctx context.Context, database string) ([]tableIdentifier, error) {
	return collectPages(func(token string) ([]tableIdentifier, string, error) {
		page, err := r.readPage(ctx, tablesPath(database), token)
		return page.Identifiers, page.Next, err
	})
}

func (r *REST) readPage(ctx context.Context, path, token string) (page restPage, err error) {
	if token != "" {
		path += "?pageToken=" + escape(token)
	}
	err = r.client.get(ctx, path, &page)
	return page, err
}
