package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

const (
	glueNotFound = "EntityNotFoundException"
	glueExists   = "AlreadyExistsException"
	glueConflict = "ConcurrentModificationException"
)

// gluePassing are the failures that may pass, though their status is 400.
var gluePassing = []string{"ThrottlingException", "OperationTimeoutException", "InternalServiceException", "ResourceNotReadyException", "ExpiredTokenException"}

// GlueConfig is the way to an AWS Glue Data Catalog.
type GlueConfig struct {
	// Endpoint defaults to the region's, and ID to the account's own catalog.
	Endpoint, ID string
	TLS          Trust
	Identity     Identity
}

// Glue implements iceberg.Pointers. It speaks the JSON protocol itself: the SDK would repeat a commit on its own.
type Glue struct {
	config    GlueConfig
	client    lazyClient
	signer    *signer
	spellings spellings
}

// NewGlue makes no request.
func NewGlue(c GlueConfig) *Glue {
	return &Glue{config: c, client: newHTTPClient(c.TLS), signer: &signer{service: "glue", identity: c.Identity}}
}

type object = map[string]any

// glueInput is the part of a table that an update replaces.
type glueInput struct {
	Name              string
	Description       string `json:",omitempty"`
	Owner             string `json:",omitempty"`
	Retention         int    `json:",omitempty"`
	TableType         string
	Parameters        map[string]string
	StorageDescriptor map[string]json.RawMessage
}

type glueTable struct {
	glueInput
	VersionID string `json:"VersionId"`
}

type glueColumn struct {
	Name, Type string
	Comment    string `json:",omitempty"`
	Parameters map[string]string
}

func kindOf(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.kind
	}
	return ""
}

// Current implements iceberg.Pointers.
func (g *Glue) Current(ctx context.Context, name lake.Name) (string, error) {
	name, err := g.spellings.fold(name)
	if err != nil {
		return "", err
	}
	stored, err := g.get(ctx, name)
	if err != nil || stored == nil {
		return "", err
	}
	return pointerIn(stored.Parameters)
}

func (g *Glue) get(ctx context.Context, name lake.Name) (*glueTable, error) {
	var reply struct{ Table glueTable }
	err := g.read(ctx, "GetTable", object{"DatabaseName": name.Database, "Name": name.Table}, &reply)
	if kindOf(err) == glueNotFound {
		return nil, nil
	}
	return &reply.Table, err
}

// Swap implements iceberg.Pointers. The update is conditional on the version in which it found from.
func (g *Glue) Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	name, err := g.spellings.fold(name)
	if err != nil {
		return err
	}
	if from == "" {
		err = g.create(ctx, name, glueInput{Name: name.Table, TableType: externalTable}.after(from, to, metadata))
	} else {
		err = g.update(ctx, name, from, to, metadata)
	}
	if kind := kindOf(err); kind == glueExists || kind == glueConflict || kind == glueNotFound && from != "" {
		return iceberg.ErrTaken
	}
	return err
}

func (g *Glue) create(ctx context.Context, name lake.Name, input glueInput) error {
	request := object{"DatabaseName": name.Database, "TableInput": input}
	if err := g.call(ctx, "CreateTable", request, nil); kindOf(err) != glueNotFound {
		return err
	}
	if err := g.call(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": name.Database}}, nil); err != nil && kindOf(err) != glueExists {
		return err
	}
	return g.call(ctx, "CreateTable", request, nil)
}

func (g *Glue) update(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	stored, err := g.get(ctx, name)
	switch {
	case err != nil:
		return err
	case stored == nil || stored.Parameters[locationParameter] != from:
		return iceberg.ErrTaken
	case stored.VersionID == "":
		return errors.New("the Glue catalog gives the table no VersionId, without which two writers could lose each other's commits")
	}
	// Archived versions would fill the account's quota.
	return g.call(ctx, "UpdateTable", object{
		"DatabaseName": name.Database, "TableInput": stored.after(from, to, metadata), "VersionId": stored.VersionID, "SkipArchive": true,
	}, nil)
}

// after returns the table as a commit leaves it. Comments that people gave the columns stay.
func (t glueInput) after(from, to string, metadata table.Metadata) glueInput {
	t.Parameters = pointing(t.Parameters, from, to)
	var old, columns []glueColumn
	_ = json.Unmarshal(t.StorageDescriptor["Columns"], &old) // a new table has none
	comments := map[string]string{}
	for _, column := range old {
		comments[strings.ToLower(column.Name)] = column.Comment
	}
	for _, field := range metadata.CurrentSchema().Fields() {
		columns = append(columns, glueColumn{field.Name, hiveType(field.Type), comments[strings.ToLower(field.Name)], map[string]string{
			"iceberg.field.id": strconv.Itoa(field.ID), "iceberg.field.optional": strconv.FormatBool(!field.Required), "iceberg.field.current": "true",
		}})
	}
	if t.StorageDescriptor == nil {
		t.StorageDescriptor = map[string]json.RawMessage{}
	}
	// Strings always encode.
	t.StorageDescriptor["Columns"], _ = json.Marshal(columns)
	t.StorageDescriptor["Location"], _ = json.Marshal(metadata.Location())
	return t
}

// Names implements iceberg.Directory.
func (g *Glue) Names(ctx context.Context) (names []lake.Name, err error) {
	databases, err := g.list(ctx, "GetDatabases", object{})
	for _, database := range databases {
		tables, err := g.list(ctx, "GetTables", object{"DatabaseName": database.Name})
		if kind := kindOf(err); err != nil && kind != glueNotFound && kind != "AccessDeniedException" {
			return nil, err
		}
		for _, t := range tables {
			if isIceberg(t.Parameters) {
				names = appendName(names, database.Name, t.Name)
			}
		}
	}
	return names, err
}

type glueListed struct {
	Name       string
	Parameters map[string]string
}

func (g *Glue) list(ctx context.Context, action string, request object) (all []glueListed, err error) {
	for seen := map[string]bool{}; ; {
		var reply struct {
			DatabaseList, TableList []glueListed
			NextToken               string
		}
		if err := g.read(ctx, action, request, &reply); err != nil {
			return nil, err
		}
		if all = append(append(all, reply.DatabaseList...), reply.TableList...); reply.NextToken == "" {
			return all, nil
		} else if seen[reply.NextToken] {
			return nil, errors.New("the Glue catalog's pages go round in a circle")
		}
		request["NextToken"], seen[reply.NextToken] = reply.NextToken, true
	}
}

// Forget implements iceberg.Directory.
func (g *Glue) Forget(ctx context.Context, name lake.Name) error {
	name, err := g.spellings.fold(name)
	if err == nil {
		err = g.call(ctx, "DeleteTable", object{"DatabaseName": name.Database, "Name": name.Table}, nil)
	}
	if kindOf(err) == glueNotFound {
		return nil
	}
	return err
}

func (g *Glue) read(ctx context.Context, action string, request object, reply any) error {
	return reading(ctx, func() error { return g.call(ctx, action, request, reply) })
}

func (g *Glue) call(ctx context.Context, action string, request object, reply any) error {
	if g.config.ID != "" {
		request["CatalogId"] = g.config.ID
	}
	answer, err := g.send(ctx, action, request)
	if err == nil && reply != nil {
		err = json.Unmarshal(answer, reply)
	}
	if err != nil {
		return fmt.Errorf("the Glue catalog: %s: %w", action, err)
	}
	return nil
}

func (g *Glue) send(ctx context.Context, action string, input object) ([]byte, error) {
	body, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	config, err := g.signer.config(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := "https://glue." + config.Region + ".amazonaws.com"
	if strings.HasPrefix(config.Region, "cn-") {
		endpoint += ".cn"
	}
	if config.BaseEndpoint != nil {
		endpoint = *config.BaseEndpoint
	}
	request, err := newRequest(ctx, http.MethodPost, strings.TrimRight(cmp.Or(g.config.Endpoint, endpoint), "/")+"/", body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", "AWSGlue."+action)
	token, err := g.signer.sign(request, body)
	if err != nil {
		return nil, err
	}
	status, answer, err := g.client.exchange(request)
	if err != nil || status == http.StatusOK {
		return answer, err
	}
	var reply struct {
		Type    string `json:"__type"`
		Message string
	}
	_ = json.Unmarshal(answer, &reply) // a gateway's page leaves only the status
	// The protocol allows namespace#Kind:details.
	kind, _, _ := strings.Cut(reply.Type, ":")
	refused := newRefusal(status, kind[strings.IndexByte(kind, '#')+1:], reply.Message, token)
	if mayPass(status) || slices.Contains(gluePassing, refused.kind) {
		return nil, unavailable(ctx, refused)
	}
	return nil, refused
}
