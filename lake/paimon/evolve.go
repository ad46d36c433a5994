package paimon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// evolve returns the schema that holds a caller's rows: last if that does, or
// else the next one. last is nil for a new table.
func evolve(last *schema, wanted *rows.Schema, layout lake.Layout) (*schema, error) {
	file := schemaFile{PartitionKeys: []string{}, HighestFieldID: -1}
	e := evolution{notes: map[int]string{}}
	if last != nil {
		file = last.schemaFile
		file.ID, file.Options = last.ID+1, maps.Clone(last.Options)
		e.oldNotes = typeNotes(last.Options)
	} else {
		file.Options = newOptions(layout, len(wanted.Key) > 0)
		file.Options[createdOption] = "true"
		for _, by := range layout.PartitionBy {
			at := slices.IndexFunc(wanted.Fields, func(f rows.Field) bool { return strings.EqualFold(f.Name, by.Column) })
			if at < 0 {
				return nil, fmt.Errorf("partitionBy names %s, which the first rows do not have; declare it in columns.types", by.Column)
			}
			file.PartitionKeys, e.placing = append(file.PartitionKeys, wanted.Fields[at].Name), append(e.placing, wanted.Fields[at].ID)
		}
	}
	e.placing = append(e.placing, wanted.Key...)
	file.Fields = e.fields(renumbered(wanted.Fields), file.Fields)
	file.PrimaryKeys = []string{}
	for _, id := range wanted.Key {
		key := &file.Fields[wanted.Index(id)]
		file.PrimaryKeys, key.Type.notNull = append(file.PrimaryKeys, key.Name), true
	}
	e.note(file.Options)
	if last != nil && file.sameAs(&last.schemaFile) {
		return last, nil
	}
	file.Version, file.HighestFieldID, file.TimeMillis = 3, max(file.HighestFieldID, wanted.LastID-1), time.Now().UnixMilli()
	if last != nil {
		if err := checkPlacing(last, &file, wanted); err != nil {
			return nil, err
		}
	}
	next, err := newSchema(file)
	if err != nil {
		return nil, err
	}
	return next, next.checkColumns()
}

// evolution turns a caller's fields into Paimon's, and keeps what only Paimon knows about the old ones.
type evolution struct {
	// placing has the caller's IDs of the key and partition columns.
	placing         []int
	oldNotes, notes map[int]string
}

func (e *evolution) fields(wanted []rows.Field, old []field) []field {
	out := make([]field, len(wanted))
	for i, f := range wanted {
		if at := slices.IndexFunc(old, func(o field) bool { return o.ID == f.ID-1 }); at >= 0 {
			out[i] = old[at]
		}
		out[i].ID, out[i].Name, out[i].Type = f.ID-1, f.Name, e.dataType(f, out[i].Type)
	}
	return out
}

// dataType leaves a new field nullable, because a delete carries only its key.
func (e *evolution) dataType(f rows.Field, old *dataType) *dataType {
	t := &dataType{notNull: old != nil && old.notNull && f.Required}
	switch members := f.Type.Fields; f.Type.Kind {
	case rows.Struct:
		if old != nil {
			t.Fields = old.Fields
		}
		t.Name, t.Fields = "ROW", e.fields(members, t.Fields)
	case rows.List:
		t.Name, t.Element = "ARRAY", e.dataType(members[0], old.member("element"))
	case rows.Map:
		t.Name, t.Key, t.Value = "MAP", e.dataType(members[0], old.member("key")), e.dataType(members[1], old.member("value"))
		// Arrow has no null keys, and pypaimon cannot build a map that allows them.
		t.Key.notNull = t.Key.notNull || old == nil
	default:
		t.Name = primitiveName(f.Type, slices.Contains(e.placing, f.ID))
		if old != nil {
			stored, _, _ := parsePrimitive(old.Name)
			if shown, ok := standIn(e.oldNotes[f.ID-1], stored); stored.Equal(f.Type) || ok && shown.Equal(f.Type) {
				t.Name = old.Name
			}
		}
		if stored, _, _ := parsePrimitive(t.Name); !stored.Equal(f.Type) {
			e.notes[f.ID-1] = f.Type.String()
		}
	}
	return t
}

func (e *evolution) note(options map[string]string) {
	var notes []string
	for _, id := range slices.Sorted(maps.Keys(e.notes)) {
		notes = append(notes, fmt.Sprintf("%d=%s", id, e.notes[id]))
	}
	if options[typesOption] = strings.Join(notes, ","); len(notes) == 0 {
		delete(options, typesOption)
	}
}

// checkPlacing refuses a change that would move stored rows to other buckets or folders.
func checkPlacing(last *schema, next *schemaFile, wanted *rows.Schema) error {
	if !slices.Equal(wanted.Key, last.shown.Key) {
		return errors.New("a Paimon table keeps the key that it was created with, or its lack of one; write to another table")
	}
	for _, id := range slices.Concat(last.stored.Key, last.partition) {
		was, at := last.Fields[last.stored.Index(id)], wanted.Index(id+1)
		named := slices.Contains(last.partition, id) || last.Options["bucket-key"] != "" && slices.Contains(last.bucketKey, id)
		switch {
		case at < 0 || named && next.Fields[at].Name != was.Name:
			return fmt.Errorf("column %s is a partition or bucket-key column, which Paimon cannot rename or drop; write to another table", was.Name)
		case next.Fields[at].Type.Name != was.Type.Name:
			return fmt.Errorf("column %s would change from %s to %s, and Paimon cannot change the type of a key or partition column; "+
				"write to another table, with the wider type in columns.types", was.Name, was.Type.Name, next.Fields[at].Type.Name)
		}
	}
	return nil
}

var reservedNames = []string{sequenceField.Name, kindField.Name, "_LEVEL", "_ROW_ID", "rowkind"}

// checkColumns refuses what Paimon's readers would, and partitions whose folders they would name differently.
func (s *schema) checkColumns() error {
	for _, f := range s.Fields {
		if slices.Contains(reservedNames, f.Name) || strings.HasPrefix(f.Name, keyPrefix) {
			return fmt.Errorf("the column name %s is reserved by Paimon; leave the column out with columns.drop", f.Name)
		}
	}
	for _, f := range s.stored.Project(s.partition).Fields {
		if !slices.Contains([]rows.Kind{rows.String, rows.Int, rows.Long, rows.Date, rows.Boolean}, f.Type.Kind) {
			return fmt.Errorf("partition column %s is of type %v; partitionBy takes strings, integers, dates and booleans", f.Name, f.Type)
		}
	}
	return nil
}
