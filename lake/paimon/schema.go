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
	"strconv"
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
	sequenceField = rows.Field{ID: sequenceID, Name: "_SEQUENCE_NUMBER", Type: rows.Type{Kind: rows.Long}, Required: true}
	kindField     = rows.Field{ID: kindID, Name: "_VALUE_KIND", Type: rows.Type{Kind: rows.Int}, Required: true}
)

// typesOption notes the columns that stand for a type that Paimon lacks, as in "0=int,4=uuid".
const typesOption = "lakefeed.types"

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
	// stored has Paimon's types and IDs, and is what this package works in.
	// shown has the same shape with the caller's types, and IDs that count from 1.
	stored, shown *rows.Schema
	// file has the columns of a data file.
	file  *rows.Schema
	forms map[int]parquet.Form
	// partition, sortKey and bucketKey are IDs in stored. sortKey is the key without the partition columns.
	partition, sortKey, bucketKey []int
}

func (s *schema) keyed() bool { return len(s.sortKey) > 0 }

// encoding has deltas, which suit sorted keys and sequence numbers.
func (s *schema) encoding() parquet.Options { return parquet.Options{Forms: s.forms, Deltas: true} }

// keysMove reports whether a key's partition can change.
func (s *schema) keysMove() bool {
	return s.keyed() && slices.ContainsFunc(s.partition, func(id int) bool { return !slices.Contains(s.stored.Key, id) })
}

// sameAs reports whether files written for one schema are right for the other.
func (s *schemaFile) sameAs(other *schemaFile) bool {
	return reflect.DeepEqual(s.Fields, other.Fields) && maps.Equal(s.Options, other.Options) &&
		slices.Equal(s.PartitionKeys, other.PartitionKeys) && slices.Equal(s.PrimaryKeys, other.PrimaryKeys)
}

func (f *folder) schema(ctx context.Context, id int64) (*schema, error) {
	if known, ok := f.schemas.Load(id); ok {
		return known.(*schema), nil
	}
	return f.readSchema(ctx, id)
}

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
		return nil, f.damaged(path, err)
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

func newSchema(file schemaFile) (_ *schema, err error) {
	s := &schema{schemaFile: file, stored: &rows.Schema{}, forms: map[int]parquet.Form{kindID: {Bits: 8}}}
	if s.stored.Fields, err = s.readFields(file.Fields, map[int]bool{}); err != nil {
		return nil, err
	}
	var failures [3]error
	s.stored.Key, failures[0] = s.columnIDs(file.PrimaryKeys)
	s.partition, failures[1] = s.columnIDs(file.PartitionKeys)
	s.sortKey = slices.DeleteFunc(slices.Clone(s.stored.Key), func(id int) bool { return slices.Contains(s.partition, id) })
	if s.bucketKey = s.sortKey; file.Options["bucket-key"] != "" {
		s.bucketKey, failures[2] = s.columnIDs(strings.Split(file.Options["bucket-key"], ","))
	}
	if err := errors.Join(failures[:]...); err != nil {
		return nil, err
	}
	if len(s.stored.Key) > 0 && !s.keyed() {
		return nil, errors.New("every key column is a partition column, which Paimon does not allow; take one out of partitionBy")
	}

	s.file = &rows.Schema{}
	if s.keyed() {
		for _, f := range s.stored.Project(s.sortKey).Fields {
			s.forms[keyIDBase+f.ID] = s.forms[f.ID]
			f.ID, f.Name = keyIDBase+f.ID, keyPrefix+f.Name
			s.file.Fields = append(s.file.Fields, f)
		}
		s.file.Fields = append(s.file.Fields, sequenceField, kindField)
	}
	s.file.Fields = append(s.file.Fields, s.stored.Fields...)

	s.shown = &rows.Schema{Fields: shownFields(s.stored.Fields, typeNotes(file.Options)), LastID: file.HighestFieldID + 1}
	for _, id := range s.stored.Key {
		s.shown.Key = append(s.shown.Key, id+1)
	}
	return s, nil
}

func (s *schema) columnIDs(names []string) (ids []int, err error) {
	for _, name := range names {
		at := slices.IndexFunc(s.stored.Fields, func(f rows.Field) bool { return f.Name == name })
		if at < 0 || s.stored.Fields[at].Type.Nested() {
			return nil, fmt.Errorf("rows are placed by %q, which is nested or no column", name)
		}
		ids = append(ids, s.stored.Fields[at].ID)
	}
	return ids, nil
}

func (s *schema) readFields(fields []field, seen map[int]bool) ([]rows.Field, error) {
	if len(fields) == 0 {
		return nil, errors.New("a row has no fields")
	}
	out := make([]rows.Field, len(fields))
	for i, f := range fields {
		if f.ID < 0 || f.ID > maxFieldID || seen[f.ID] {
			return nil, fmt.Errorf("column %s has the id %d, which is repeated or out of range", f.Name, f.ID)
		}
		seen[f.ID] = true
		var err error
		if out[i], err = s.readField(rows.Field{ID: f.ID, Name: f.Name}, f.Type, f.ID, 1, seen); err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
	}
	return out, nil
}

// readField gives f its type. owner and depth number the members of lists and maps.
func (s *schema) readField(f rows.Field, t *dataType, owner, depth int, seen map[int]bool) (_ rows.Field, err error) {
	if t == nil {
		return f, errors.New("it has no type")
	}
	f.Required = t.notNull
	var names []string
	switch t.Name {
	case "ROW":
		f.Type.Kind = rows.Struct
		f.Type.Fields, err = s.readFields(t.Fields, seen)
	case "ARRAY":
		f.Type.Kind, names = rows.List, []string{"element"}
	case "MAP":
		f.Type.Kind, names = rows.Map, []string{"key", "value"}
	default:
		if f.Type, s.forms[f.ID], err = parsePrimitive(t.Name); err != nil {
			err = fmt.Errorf("it has the type %s, %w", t.Name, err)
		}
	}
	for i, name := range names {
		member := rows.Field{ID: memberID(f.Type.Kind, i, owner, depth), Name: name}
		if member, err = s.readField(member, t.member(name), owner, depth+1, seen); err != nil {
			return f, err
		}
		member.Required = member.Required || name == "key"
		f.Type.Fields = append(f.Type.Fields, member)
	}
	return f, err
}

// member returns the type of a list's or a map's member, or nil.
func (t *dataType) member(name string) *dataType {
	if t == nil {
		return nil
	}
	return map[string]*dataType{"element": t.Element, "key": t.Key, "value": t.Value}[name]
}

func typeNotes(options map[string]string) map[int]string {
	notes := map[int]string{}
	for note := range strings.SplitSeq(options[typesOption], ",") {
		number, name, _ := strings.Cut(note, "=")
		if id, err := strconv.Atoi(number); err == nil {
			notes[id] = name
		}
	}
	return notes
}

func shownFields(stored []rows.Field, notes map[int]string) []rows.Field {
	shown := slices.Clone(stored)
	for i := range shown {
		f := &shown[i]
		if t, ok := standIn(notes[f.ID], f.Type); ok {
			f.Type = t
		}
		f.ID, f.Type.Fields = f.ID+1, shownFields(f.Type.Fields, notes)
	}
	return shown
}

// renumbered returns a caller's fields with the IDs that shown gives the members of lists and maps.
func renumbered(fields []rows.Field) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type = renumberedType(fields[i].Type, fields[i].ID-1, 1)
	}
	return fields
}

func renumberedType(t rows.Type, owner, depth int) rows.Type {
	if t.Kind == rows.Struct {
		t.Fields = renumbered(t.Fields)
		return t
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].ID, t.Fields[i].Type = memberID(t.Kind, i, owner, depth)+1, renumberedType(t.Fields[i].Type, owner, depth+1)
	}
	return t
}
