package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// The columns that the files of a primary-key table have before the table's own.
const (
	keyPrefix  = "_KEY_"
	keyIDBase  = math.MaxInt32 / 2
	sequenceID = math.MaxInt32 - 1
	kindID     = math.MaxInt32 - 2
)

var (
	sequenceField = rows.Field{
		ID: sequenceID, Name: "_SEQUENCE_NUMBER", Type: rows.Type{Kind: rows.Long}, Required: true,
	}
	kindField = rows.Field{ID: kindID, Name: "_VALUE_KIND", Type: rows.Type{Kind: rows.Int}, Required: true}
)

// schemaFile is the content of schema/schema-N.
type schemaFile struct {
	Version        int               `json:"version"`
	ID             int64             `json:"id"`
	Fields         []field           `json:"fields"`
	HighestFieldID int               `json:"highestFieldId"`
	PartitionKeys  []string          `json:"partitionKeys"`
	PrimaryKeys    []string          `json:"primaryKeys"`
	Options        map[string]string `json:"options"`
	Comment        *string           `json:"comment,omitempty"`
	TimeMillis     int64             `json:"timeMillis"`
}

// schema is one version of a table's schema. It never changes.
type schema struct {
	schemaFile
	// stored has Paimon's types and field IDs, which this package uses internally.
	stored *rows.Schema
	// caller has the same fields as callers see them: with their types, and with IDs that count from 1.
	caller *rows.Schema
	// file has the columns of a data file.
	file *rows.Schema
	// forms says, by stored ID, which fields Parquet holds in a narrower form than Arrow does.
	forms map[int]parquet.Form
	// partition, sortKey and bucketKey hold stored IDs. sortKey is the key without the partition columns.
	partition, sortKey, bucketKey []int
}

func (s *schema) keyed() bool { return len(s.sortKey) > 0 }

// encoding returns the options of data files. Delta encoding suits their sorted keys and sequence numbers.
func (s *schema) encoding() parquet.Options { return parquet.Options{Forms: s.forms, Deltas: true} }

// keysMove reports whether a key's partition can change.
func (s *schema) keysMove() bool {
	outsideKey := func(id int) bool { return !slices.Contains(s.stored.Key, id) }
	return s.keyed() && slices.ContainsFunc(s.partition, outsideKey)
}

// sameAs reports whether files written for one schema are right for the other.
func (s *schemaFile) sameAs(other *schemaFile) bool {
	return reflect.DeepEqual(s.Fields, other.Fields) && maps.Equal(s.Options, other.Options) &&
		slices.Equal(s.PartitionKeys, other.PartitionKeys) && slices.Equal(s.PrimaryKeys, other.PrimaryKeys)
}

// schema returns the schema with this ID, from the cache if it is there.
func (f *folder) schema(ctx context.Context, id int64) (*schema, error) {
	if known, ok := f.schemas.Load(id); ok {
		return known.(*schema), nil
	}
	return f.readSchema(ctx, id)
}

// readSchema reads a schema from the store, and caches it.
func (f *folder) readSchema(ctx context.Context, id int64) (*schema, error) {
	path := numberedPath(schemaPrefix, id)
	text, err := f.get(ctx, path)
	if err != nil {
		return nil, err
	}
	s, err := parseSchema(text)
	if err == nil && s.ID != id {
		err = fmt.Errorf("it holds schema %d", s.ID)
	}
	if err != nil {
		return nil, f.decodeError(path, err)
	}
	f.schemas.Store(id, s)
	return s, nil
}

func parseSchema(text []byte) (*schema, error) {
	var file schemaFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	if file.Options == nil {
		file.Options = map[string]string{}
	}
	// Older versions had other defaults.
	if file.Version <= 2 && file.Options["file.format"] == "" {
		file.Options["file.format"] = "orc"
	}
	if file.Version <= 1 && file.Options["bucket"] == "" {
		file.Options["bucket"] = "1"
	}
	return newSchema(file)
}

// newSchema checks a schema file, and derives the schemas and column lists that readers and writers use.
func newSchema(file schemaFile) (*schema, error) {
	reader := fieldReader{seenIDs: map[int]bool{}, forms: map[int]parquet.Form{kindID: {Bits: 8}}}
	fields, err := reader.readFields(file.Fields)
	if err != nil {
		return nil, err
	}
	s := &schema{schemaFile: file, stored: &rows.Schema{Fields: fields}, forms: reader.forms}
	if err := s.resolveKeys(); err != nil {
		return nil, err
	}
	s.deriveFileSchema()

	s.caller = &rows.Schema{
		Fields: callerFields(fields, parseCallerTypes(file.Options)),
		LastID: toCallerID(file.HighestFieldID),
	}
	for _, id := range s.stored.Key {
		s.caller.Key = append(s.caller.Key, toCallerID(id))
	}
	return s, nil
}

// resolveKeys finds the key, partition and bucket-key columns, which the schema file has by name.
func (s *schema) resolveKeys() (err error) {
	s.stored.Key, err = s.columnIDs(s.PrimaryKeys)
	if err != nil {
		return err
	}
	s.partition, err = s.columnIDs(s.PartitionKeys)
	if err != nil {
		return err
	}
	isPartitionColumn := func(id int) bool { return slices.Contains(s.partition, id) }
	s.sortKey = slices.DeleteFunc(slices.Clone(s.stored.Key), isPartitionColumn)
	if len(s.stored.Key) > 0 && len(s.sortKey) == 0 {
		return errors.New(
			"every key column is a partition column, which Paimon does not allow; take one out of partitionBy")
	}
	s.bucketKey = s.sortKey
	if names := s.Options["bucket-key"]; names != "" {
		s.bucketKey, err = s.columnIDs(strings.Split(names, ","))
	}
	return err
}

func (s *schema) columnIDs(names []string) (ids []int, err error) {
	for _, name := range names {
		at := slices.IndexFunc(s.stored.Fields, func(f rows.Field) bool { return f.Name == name })
		if at < 0 || s.stored.Fields[at].Type.Nested() {
			return nil, fmt.Errorf("the key, partition or bucket-key column %q is nested or missing", name)
		}
		ids = append(ids, s.stored.Fields[at].ID)
	}
	return ids, nil
}

// deriveFileSchema sets file. The files of a primary-key table start with a copy of the sort key, a sequence
// number and the kind of change.
func (s *schema) deriveFileSchema() {
	s.file = &rows.Schema{}
	if s.keyed() {
		for _, f := range s.stored.Project(s.sortKey).Fields {
			s.forms[keyIDBase+f.ID] = s.forms[f.ID]
			f.ID += keyIDBase
			f.Name = keyPrefix + f.Name
			s.file.Fields = append(s.file.Fields, f)
		}
		s.file.Fields = append(s.file.Fields, sequenceField, kindField)
	}
	s.file.Fields = append(s.file.Fields, s.stored.Fields...)
}

// fieldReader converts the fields of a schema file.
type fieldReader struct {
	seenIDs map[int]bool
	// forms collects schema.forms.
	forms map[int]parquet.Form
}

func (r *fieldReader) readFields(fields []field) ([]rows.Field, error) {
	if len(fields) == 0 {
		return nil, errors.New("a row has no fields")
	}
	out := make([]rows.Field, len(fields))
	for i, f := range fields {
		if f.ID < 0 || f.ID > maxFieldID || r.seenIDs[f.ID] {
			return nil, fmt.Errorf("column %s has the id %d, which is repeated or out of range", f.Name, f.ID)
		}
		r.seenIDs[f.ID] = true
		out[i] = rows.Field{ID: f.ID, Name: f.Name}
		if err := r.readType(&out[i], f.Type, f.ID, 1); err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
	}
	return out, nil
}

// readType gives f its type. owner and depth are memberID's, for the members of a list or a map.
func (r *fieldReader) readType(f *rows.Field, t *dataType, owner, depth int) (err error) {
	if t == nil {
		return errors.New("it has no type")
	}
	f.Required = t.notNull
	var memberNames []string
	switch t.Name {
	case "ROW":
		f.Type.Kind = rows.Struct
		f.Type.Fields, err = r.readFields(t.Fields)
		return err
	case "ARRAY":
		f.Type.Kind = rows.List
		memberNames = []string{"element"}
	case "MAP":
		f.Type.Kind = rows.Map
		memberNames = []string{"key", "value"}
	default:
		f.Type, r.forms[f.ID], err = parsePrimitive(t.Name)
		return err
	}
	for i, name := range memberNames {
		member := rows.Field{ID: memberID(f.Type.Kind, i, owner, depth), Name: name}
		if err := r.readType(&member, t.member(name), owner, depth+1); err != nil {
			return err
		}
		member.Required = member.Required || name == "key"
		f.Type.Fields = append(f.Type.Fields, member)
	}
	return nil
}
