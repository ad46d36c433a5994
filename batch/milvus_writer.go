package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/batch/script"
	"lakefeed/connectors/milvus"
)

const (
	createIfNotExist = "createIfNotExist"
	useExisting      = "ignore"
	recreate         = "recreate"
)

// milvusWriter is the writer step milvus.
type milvusWriter struct {
	access         milvus.Access
	connectTimeout time.Duration
	collection     string
	partition      string
	// mode is blank if the script gives none.
	mode, createMode string
	batchSize        int
	declared         milvus.Schema
	// noDynamic is set if the script turns dynamic fields off, and not merely leaves them out.
	noDynamic bool
	pairs     []columnPair
}

// columnPair is an entry of columnMapping.
type columnPair struct{ from, to string }

func (j *Job) newMilvusWriter(p script.Value) writer {
	p.Unused("envType")
	collection, createMode, dynamic := p.Get("collection").Required("the collection's name"), p.Get("schemaCreateMode"), p.Get("enableDynamicSchema")
	w := &milvusWriter{
		access: j.readMilvusAccess(p), connectTimeout: time.Duration(p.Get("connectTimeoutMs").Int(10_000, 1, 300_000)) * time.Millisecond,
		collection: collection.Text(), partition: p.Get("partition").Text(),
		mode: p.Get("writeMode").Choice("", upsert, "insert"), createMode: createMode.Choice(createIfNotExist, createIfNotExist, useExisting, recreate),
		batchSize: int(p.Get("batchSize").Int(1024, 1, 1<<20)),
		declared:  milvus.Schema{Dynamic: dynamic.Bool(false)}, noDynamic: !dynamic.Bool(true),
	}
	if err := milvus.CheckName(w.collection); err != nil && !collection.Blank() {
		collection.Fail("%v", err)
	}
	if list := p.Get("column"); !isAll(list) {
		for _, item := range list.Items() {
			field := readMilvusField(item)
			if _, found := w.declared.Find(field.Name); found {
				item.Fail("two columns are named %q", field.Name)
			}
			w.declared.Fields = append(w.declared.Fields, field)
		}
	}
	for _, item := range p.Get("columnMapping").Items() {
		pair := columnPair{item.Get("sourceColName").Required("a column of the job").Text(), item.Get("dstColName").Required("a field of the collection").Text()}
		if slices.ContainsFunc(w.pairs, func(other columnPair) bool { return other.to == pair.to }) {
			item.Fail("two columns go to %q", pair.to)
		}
		w.pairs = append(w.pairs, pair)
	}
	if j.options.Shard.Partial() && w.createMode == recreate {
		createMode.Fail("each shard would drop the others' rows: with --shard, use createIfNotExist or ignore")
	}
	return w
}

func (j *Job) readMilvusAccess(p script.Value) (access milvus.Access) {
	at := p.Get("datasource")
	if endpoint := p.Get("endpoint"); at.Blank() && !endpoint.Blank() {
		at, access = endpoint, milvus.Access{
			Endpoint: endpoint.Text(), Database: p.Get("database").Text(),
			Username: p.Get("username").Text(), Password: p.Get("password").Text(), Token: p.Get("token").Text(),
		}
		if access.Token != "" {
			p.Unused("username", "password")
		} else if access.Password != "" {
			p.Get("username").Required("the user whose password this is")
		}
	} else {
		p.Unused("endpoint", "username", "password", "token")
		d, found := j.options.Datasources[at.Text()]
		access = milvus.Access{
			Endpoint: d.Endpoint, Database: cmp.Or(p.Get("database").Text(), d.Database),
			Username: d.Username, Password: string(d.Password), Token: string(d.Token),
		}
		if !found || d.Type != "milvus" {
			at.Fail("%q is no datasource of type milvus: declare one in a configuration and pass that with -c FILE, or give endpoint", at.Text())
			return access
		}
	}
	var err error
	if access.Endpoint, err = milvus.Address(access.Endpoint); err != nil {
		at.Fail("%v", err)
	}
	return access
}

func readMilvusField(item script.Value) milvus.Field {
	if !item.IsObject() {
		return milvus.Field{Name: item.Required("the field's name").Text()}
	}
	f := milvus.Field{
		Name: item.Get("name").Required("the field's name").Text(), Type: readMilvusType(item.Get("type"), milvus.Types),
		PrimaryKey: item.Get("primaryKey").Bool(false), AutoID: item.Get("autoId").Bool(false),
		PartitionKey: item.Get("partitionKey").Bool(false), Nullable: item.Get("nullable").Bool(false),
	}
	// The console gives every column all of these, whatever its type.
	element, dimension := readMilvusType(item.Get("elementType"), milvus.ElementTypes), item.Get("dimension").Int(0, 0, 8*milvus.MaxDimension)
	length, capacity := item.Get("maxLength").Int(0, 0, 1<<30), item.Get("maxCapacity").Int(0, 0, 1<<30)
	if f.Type.HasDimension() {
		f.Dimension = int(dimension)
	}
	if f.Type == milvus.Array {
		f.Element, f.MaxCapacity = element, cmp.Or(int(capacity), milvus.MaxCapacity)
	}
	if f.Type == milvus.VarChar || f.Element == milvus.VarChar {
		f.MaxLength = cmp.Or(int(length), milvus.MaxLength)
	}
	return f
}

func readMilvusType(v script.Value, types []milvus.Type) milvus.Type {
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

func (w *milvusWriter) String() string {
	name := w.collection
	if w.access.Database != "" {
		name = w.access.Database + "." + name
	}
	return fmt.Sprintf("collection %s at %s", name, w.access.Endpoint)
}

// settle returns the schema that the rows must fit, and whether the collection is there now.
func (w *milvusWriter) settle(ctx context.Context, client *milvus.Client) (schema *milvus.Schema, exists bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.connectTimeout)
	defer cancel()
	stored, err := client.Describe(ctx, w.collection)
	switch {
	case err != nil:
		return nil, false, err
	case stored != nil && w.createMode != recreate:
		return stored, true, w.agreesWith(stored)
	case w.createMode == useExisting:
		return nil, false, errors.New("it does not exist: create it, or set schemaCreateMode to createIfNotExist")
	}
	if err := w.declared.Check(); err != nil {
		return nil, false, fmt.Errorf("it cannot be created from the writer's column list: %w", err)
	}
	return &w.declared, stored != nil, nil
}

// agreesWith compares what the script says of each field with the collection.
func (w *milvusWriter) agreesWith(stored *milvus.Schema) error {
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
			return fmt.Errorf("its field %q has dimension %d, but the script says %d", want.Name, have.Dimension, want.Dimension)
		}
	}
	return nil
}
