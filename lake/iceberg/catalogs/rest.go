package catalogs

import (
	"cmp"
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

	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// statusTokenExpired is the REST specification's own status.
const statusTokenExpired = 419

// RESTConfig is the way to a REST catalog.
type RESTConfig struct {
	URI string
	// Warehouse picks one of the server's catalogs.
	Warehouse string
	Headers   map[string]string
	TLS       Trust
	// At most one of Token, OAuth2 and Identity is set.
	Token    Secret
	OAuth2   *OAuth2
	Identity Identity
	// SigningName is the service that Identity signs for.
	SigningName string
	// Location, if set, places a new table.
	Location func(lake.Name) string
	// OpenLent, if set, asks the catalog for credentials to each table's files.
	OpenLent OpenLent
}

// REST implements iceberg.Service.
type REST struct {
	config RESTConfig
	client lazyClient
	login  *login
	signer *signer

	lock sync.Mutex
	// routes is the address that the server's configuration gives, once that is read.
	routes string
	grants map[lake.Name]*grant
}

// NewREST makes no request.
func NewREST(c RESTConfig) *REST {
	c.URI = strings.TrimSuffix(strings.TrimRight(c.URI, "/"), "/v1")
	r := &REST{config: c, client: newHTTPClient(c.TLS), grants: map[lake.Name]*grant{}}
	if c.OAuth2 != nil {
		r.login = &login{config: *c.OAuth2, client: newHTTPClient(c.OAuth2.TLS)}
	}
	if c.Identity != nil {
		r.signer = &signer{service: c.SigningName, identity: c.Identity}
	}
	return r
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

// escape also hides the plus sign, which Java's servers read as a space.
func escape(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }

func tablesPath(database string) string { return "namespaces/" + escape(database) + "/tables" }

func tablePath(name lake.Name) string { return tablesPath(name.Database) + "/" + escape(name.Table) }

func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

// absent is not misled by the 404 of a gateway, or of a warehouse that has gone.
func absent(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == http.StatusNotFound && refused.kind != "" && !strings.Contains(refused.kind, "Warehouse")
}

// Load implements iceberg.Service.
func (r *REST) Load(ctx context.Context, name lake.Name) (iceberg.Entry, error) {
	reply, err := r.load(ctx, name)
	if absent(err) {
		return iceberg.Entry{}, nil
	} else if err != nil {
		return iceberg.Entry{}, err
	}
	return r.entry(ctx, name, reply, nil)
}

func (r *REST) load(ctx context.Context, name lake.Name) (reply tableReply, err error) {
	err = r.read(ctx, tablePath(name)+"?snapshots=all", &reply)
	return reply, err
}

type createRequest struct {
	Name       string            `json:"name"`
	Location   string            `json:"location,omitempty"`
	Schema     any               `json:"schema"`
	Spec       any               `json:"partition-spec"`
	Stage      bool              `json:"stage-create"`
	Properties map[string]string `json:"properties"`
}

// Stage implements iceberg.Service.
func (r *REST) Stage(ctx context.Context, name lake.Name, shape iceberg.Shape) (iceberg.Entry, error) {
	request := createRequest{Name: name.Table, Schema: shape.Schema, Spec: shape.Spec, Stage: true, Properties: maps.Clone(shape.Properties)}
	request.Properties[table.PropertyFormatVersion] = strconv.Itoa(shape.FormatVersion)
	if r.config.Location != nil {
		request.Location = r.config.Location(name)
	}
	// Some servers stage a table in a namespace that does not exist, and refuse only its commit.
	if err := r.ensureNamespace(ctx, name.Database); err != nil {
		return iceberg.Entry{}, err
	}
	reply, err := r.create(ctx, name, request)
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusNotAcceptable || status == http.StatusNotImplemented {
		// AWS's catalogs do not stage. Any other objection comes again.
		request.Stage = false
		if _, err = r.create(ctx, name, request); err == nil {
			err = iceberg.ErrTaken
		}
	}
	if statusOf(err) == http.StatusConflict {
		err = fmt.Errorf("%w: %w", iceberg.ErrTaken, err)
	}
	if err != nil {
		return iceberg.Entry{}, err
	}
	return r.entry(ctx, name, reply, &request)
}

// create may be repeated, because a second outright creation is refused.
func (r *REST) create(ctx context.Context, name lake.Name, request createRequest) (reply tableReply, err error) {
	err = reading(ctx, func() error { return r.call(ctx, http.MethodPost, tablesPath(name.Database), request, &reply) })
	return reply, err
}

func (r *REST) ensureNamespace(ctx context.Context, database string) error {
	// One who may create tables in a namespace need not be allowed to read its properties.
	if err := r.read(ctx, "namespaces/"+escape(database), nil); statusOf(err) == http.StatusForbidden {
		return nil
	} else if !absent(err) {
		return err
	}
	request := map[string]any{"namespace": []string{database}, "properties": struct{}{}}
	err := reading(ctx, func() error { return r.call(ctx, http.MethodPost, "namespaces", request, nil) })
	if err != nil && statusOf(err) != http.StatusConflict {
		return fmt.Errorf("create the namespace %s: %w", database, err)
	}
	return nil
}

// Commit implements iceberg.Service.
func (r *REST) Commit(ctx context.Context, name lake.Name, requirements []table.Requirement, updates []table.Update) (iceberg.Entry, error) {
	var reply tableReply
	err := r.call(ctx, http.MethodPost, tablePath(name), map[string]any{
		"identifier":   map[string]any{"namespace": []string{name.Database}, "name": name.Table},
		"requirements": requirements, "updates": updates,
	}, &reply)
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
	if err := r.call(ctx, http.MethodDelete, tablePath(name), nil, nil); !absent(err) {
		return err
	}
	return nil
}

type page struct {
	Namespaces  [][]string `json:"namespaces"`
	Identifiers []struct {
		Name string `json:"name"`
	} `json:"identifiers"`
	Next string `json:"next-page-token"`
}

// Names implements iceberg.Directory, for the namespaces of one level.
func (r *REST) Names(ctx context.Context) (names []lake.Name, err error) {
	all, err := r.list(ctx, "namespaces")
	for _, namespace := range all.Namespaces {
		if len(namespace) != 1 {
			continue
		}
		tables, err := r.list(ctx, tablesPath(namespace[0]))
		if err != nil && !absent(err) && statusOf(err) != http.StatusForbidden {
			return nil, err
		}
		for _, identifier := range tables.Identifiers {
			names = appendName(names, namespace[0], identifier.Name)
		}
	}
	return names, err
}

func (r *REST) list(ctx context.Context, path string) (all page, err error) {
	for query, seen := "", map[string]bool{}; ; {
		var one page
		if err := r.read(ctx, path+query, &one); err != nil {
			return page{}, err
		}
		all.Namespaces, all.Identifiers = append(all.Namespaces, one.Namespaces...), append(all.Identifiers, one.Identifiers...)
		if one.Next == "" {
			return all, nil
		} else if seen[one.Next] {
			return page{}, r.wrap(errors.New("its pages go round in a circle"))
		}
		query, seen[one.Next] = "?pageToken="+escape(one.Next), true
	}
}

func (r *REST) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the catalog at %s: %w", r.config.URI, err)
}

func (r *REST) read(ctx context.Context, path string, reply any) error {
	return reading(ctx, func() error { return r.call(ctx, http.MethodGet, path, nil, reply) })
}

func (r *REST) call(ctx context.Context, method, path string, request, reply any) error {
	routes, err := r.findRoutes(ctx)
	if err == nil {
		err = r.send(ctx, method, routes+path, request, reply)
	}
	return r.wrap(err)
}

// findRoutes takes only the prefix from the server's configuration: the login goes to no other address than the configured one.
func (r *REST) findRoutes(ctx context.Context) (string, error) {
	r.lock.Lock()
	routes := r.routes
	r.lock.Unlock()
	if routes != "" {
		return routes, nil
	}
	routes = r.config.URI + "/v1/"
	address := routes + "config"
	if r.config.Warehouse != "" {
		address += "?warehouse=" + escape(r.config.Warehouse)
	}
	var reply struct{ Defaults, Overrides struct{ Prefix string } }
	if err := r.send(ctx, http.MethodGet, address, nil, &reply); statusOf(err) != 0 {
		return "", fmt.Errorf("%v; check its uri, warehouse and login", err) //nolint:errorlint // this status says nothing of a table
	} else if err != nil {
		return "", err
	}
	// The prefix comes escaped.
	if prefix := strings.Trim(cmp.Or(reply.Overrides.Prefix, reply.Defaults.Prefix), "/"); prefix != "" {
		routes += prefix + "/"
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.routes = routes
	return routes, nil
}

func (r *REST) send(ctx context.Context, method, address string, request, reply any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	answer, err := r.sendOnce(ctx, method, address, body)
	if status := statusOf(err); r.login != nil && (status == http.StatusUnauthorized || status == statusTokenExpired) {
		// The token was revoked, or the server has restarted. The request had no effect.
		r.login.discard()
		answer, err = r.sendOnce(ctx, method, address, body)
	}
	if err != nil || reply == nil {
		return err
	}
	// The decoder's error could quote a lent key.
	if json.Unmarshal(answer, reply) != nil {
		return errors.New("its answer is not that of an Iceberg REST catalog; check its uri")
	}
	return nil
}

func (r *REST) sendOnce(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	request, err := newRequest(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.config.OpenLent != nil {
		request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	}
	var secrets []string
	for name, value := range r.config.Headers {
		request.Header.Set(name, value)
		secrets = append(secrets, value)
	}
	token, err := r.authorise(request, body)
	if err != nil {
		return nil, err
	}
	status, answer, err := r.client.exchange(request)
	if err != nil || status/100 == 2 {
		return answer, err
	}
	var reply struct {
		Error struct{ Type, Message string }
	}
	_ = json.Unmarshal(answer, &reply) // a gateway's page leaves only the status
	refused := newRefusal(status, reply.Error.Type, reply.Error.Message, append(secrets, token)...)
	if mayPass(status) {
		return nil, unavailable(ctx, refused)
	}
	return nil, refused
}

// authorise returns the token that it put in the request.
func (r *REST) authorise(request *http.Request, body []byte) (token string, err error) {
	switch {
	case r.signer != nil:
		return r.signer.sign(request, body)
	case r.login != nil:
		token, err = r.login.token(request.Context())
	case r.config.Token != nil:
		token, err = r.config.Token()
	default:
		return "", nil
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' }) {
		return "", errors.New("its token has a line break or another control character")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return token, err
}
