// Package milvus is the step that writes rows to a Milvus collection.
//
// Milvus has no transactions, so rows that were sent stay even if the job fails. The exception is the mode recreate:
// it fills a staging collection, which takes the old one's place at the commit.
//
// Start at NewWriter. rows.go converts the job's rows to the collection's fields, and sink.go sends them.
package milvus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/connectors/milvus"
)

// The values of writeMode.
const (
	insert = "insert"
	upsert = "upsert"
)

// The values of schemaCreateMode.
const (
	createIfNotExist = "createIfNotExist"
	useExisting      = "ignore"
	recreate         = "recreate"
)

// writer is the writer step milvus.
type writer struct {
	access         milvus.Access
	connectTimeout time.Duration
	collection     string
	partition      string
	// mode is writeMode. It is empty if the script gives none, which means upsert where the rows have a key.
	mode, createMode string
	batchSize        int
	// declared is the script's column list.
	declared milvus.Schema
	// noDynamic is set if the script turns dynamic fields off, and not merely leaves them out.
	noDynamic bool
	// pairs is columnMapping.
	pairs []columnPair
}

// columnPair is an entry of columnMapping.
type columnPair struct{ from, to string }

// NewWriter implements flow.NewWriter.
func NewWriter(setup *flow.Setup, step script.Step) flow.Writer {
	p := step.Parameter
	p.MarkUnused("envType")
	collection := p.Get("collection").Required("the collection's name")
	createMode := p.Get("schemaCreateMode")
	dynamic := p.Get("enableDynamicSchema")
	w := &writer{
		access:         readAccess(setup, p),
		connectTimeout: time.Duration(p.Get("connectTimeoutMs").Int(10_000, 1, 300_000)) * time.Millisecond,
		collection:     collection.Text(),
		partition:      p.Get("partition").Text(),
		mode:           p.Get("writeMode").Choice("", upsert, insert),
		createMode:     createMode.Choice(createIfNotExist, createIfNotExist, useExisting, recreate),
		batchSize:      int(p.Get("batchSize").Int(1024, 1, 1<<20)),
		declared:       milvus.Schema{Dynamic: dynamic.Bool(false)},
		noDynamic:      !dynamic.Bool(true),
	}
	if err := milvus.CheckName(w.collection); err != nil && !collection.Blank() {
		collection.Fail("%v", err)
	}
	w.readColumns(p.Get("column"))
	w.readColumnMapping(p.Get("columnMapping"))
	if setup.Shard.Partial() && w.createMode == recreate {
		createMode.Fail("each shard would drop the others' rows: with --shard, use createIfNotExist or ignore")
	}
	return w
}

func (w *writer) readColumns(list script.Value) {
	if columnlist.IsAll(list) {
		return
	}
	for _, item := range list.Items() {
		field := readField(item)
		if _, found := w.declared.Find(field.Name); found {
			item.Fail("two columns are named %q", field.Name)
		}
		w.declared.Fields = append(w.declared.Fields, field)
	}
}

func (w *writer) readColumnMapping(list script.Value) {
	for _, item := range list.Items() {
		pair := columnPair{
			from: item.Get("sourceColName").Required("a column of the job").Text(),
			to:   item.Get("dstColName").Required("a field of the collection").Text(),
		}
		if slices.ContainsFunc(w.pairs, func(other columnPair) bool { return other.to == pair.to }) {
			item.Fail("two columns go to %q", pair.to)
		}
		w.pairs = append(w.pairs, pair)
	}
}

// readAccess reads the server's address and the login, from a datasource or from the step itself.
func readAccess(setup *flow.Setup, p script.Value) milvus.Access {
	name := p.Get("datasource")
	if endpoint := p.Get("endpoint"); name.Blank() && !endpoint.Blank() {
		return readInlineAccess(p)
	}
	p.MarkUnused("endpoint", "username", "password", "token")
	d, found := setup.Datasources[name.Text()]
	access := milvus.Access{
		Database: cmp.Or(p.Get("database").Text(), d.Database),
		Username: d.Username,
		Password: string(d.Password),
		Token:    string(d.Token),
	}
	if !found || d.Type != "milvus" {
		name.Fail("%q is no datasource of type milvus: "+
			"declare one in a configuration and pass that with -c FILE, or give endpoint", name.Text())
		return access
	}
	access.Endpoint = checkAddress(name, d.Endpoint)
	return access
}

func readInlineAccess(p script.Value) milvus.Access {
	endpoint := p.Get("endpoint")
	access := milvus.Access{
		Endpoint: checkAddress(endpoint, endpoint.Text()),
		Database: p.Get("database").Text(),
		Username: p.Get("username").Text(),
		Password: p.Get("password").Text(),
		Token:    p.Get("token").Text(),
	}
	if access.Token != "" {
		p.MarkUnused("username", "password")
	} else if access.Password != "" {
		p.Get("username").Required("the user whose password this is")
	}
	return access
}

// checkAddress returns an endpoint in the client's form, or records a fault at the parameter that gave it.
func checkAddress(at script.Value, endpoint string) string {
	address, err := milvus.Address(endpoint)
	if err != nil {
		at.Fail("%v", err)
	}
	return address
}

func readField(item script.Value) milvus.Field {
	if !item.IsObject() {
		return milvus.Field{Name: item.Required("the field's name").Text()}
	}
	f := milvus.Field{
		Name:         item.Get("name").Required("the field's name").Text(),
		Type:         readType(item.Get("type"), milvus.Types),
		PrimaryKey:   item.Get("primaryKey").Bool(false),
		AutoID:       item.Get("autoId").Bool(false),
		PartitionKey: item.Get("partitionKey").Bool(false),
		Nullable:     item.Get("nullable").Bool(false),
	}
	// DataWorks' editor gives every column all of these parameters, whatever its type.
	element := readType(item.Get("elementType"), milvus.ElementTypes)
	dimension := item.Get("dimension").Int(0, 0, 8*milvus.MaxDimension)
	length := item.Get("maxLength").Int(0, 0, 1<<30)
	capacity := item.Get("maxCapacity").Int(0, 0, 1<<30)
	if f.Type.HasDimension() {
		f.Dimension = int(dimension)
	}
	if f.Type == milvus.Array {
		f.Element = element
		f.MaxCapacity = cmp.Or(int(capacity), milvus.MaxCapacity)
	}
	if f.Type == milvus.VarChar || f.Element == milvus.VarChar {
		f.MaxLength = cmp.Or(int(length), milvus.MaxLength)
	}
	return f
}

func readType(v script.Value, types []milvus.Type) milvus.Type {
	var names []string
	for _, t := range types {
		names = append(names, string(t))
	}
	switch name := v.Choice("None", append(names, "String", "None")...); name {
	case "None":
		return ""
	case "String":
		return milvus.VarChar
	default:
		return milvus.Type(name)
	}
}

func (w *writer) String() string {
	name := w.collection
	if w.access.Database != "" {
		name = w.access.Database + "." + name
	}
	return fmt.Sprintf("collection %s at %s", name, w.access.Endpoint)
}

// resolveSchema returns the schema that the rows must fit, and whether the collection is there now.
func (w *writer) resolveSchema(
	ctx context.Context, client *milvus.Client,
) (_ *milvus.Schema, exists bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, w.connectTimeout)
	defer cancel()
	stored, err := client.Describe(ctx, w.collection)
	switch {
	case err != nil:
		return nil, false, err
	case stored != nil && w.createMode != recreate:
		return stored, true, w.checkDeclaredFields(stored)
	case w.createMode == useExisting:
		return nil, false, errors.New("it does not exist: create it, or set schemaCreateMode to createIfNotExist")
	}
	if err := w.declared.Check(); err != nil {
		return nil, false, fmt.Errorf("it cannot be created from the writer's column list: %w", err)
	}
	return &w.declared, stored != nil, nil
}

// checkDeclaredFields fails if the script's column list contradicts the collection's schema.
func (w *writer) checkDeclaredFields(stored *milvus.Schema) error {
	for _, want := range w.declared.Fields {
		have, found := stored.Find(want.Name)
		switch {
		case !found && want.PrimaryKey, found && want.PrimaryKey && !have.PrimaryKey:
			return fmt.Errorf("its primary key is not %q, as the script says", want.Name)
		case !found:
		case want.Type != "" && want.Type != have.Type:
			return fmt.Errorf("its field %q is %s, but the script says %s", want.Name, have.Type, want.Type)
		case want.Element != "" && want.Element != have.Element:
			return fmt.Errorf("its field %q holds %s, but the script says %s", want.Name, have.Element, want.Element)
		case want.Dimension != 0 && want.Dimension != have.Dimension:
			return fmt.Errorf("its field %q has dimension %d, but the script says %d",
				want.Name, have.Dimension, want.Dimension)
		}
	}
	return nil
}
