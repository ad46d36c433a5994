package events

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// maxFields counts the members of nested types too. MySQL allows 4,096 columns.
const maxFields = 5000

// draft is a private copy of a schema, to be edited.
type draft struct{ rows.Schema }

func newDraft(from *rows.Schema) *draft {
	if from == nil {
		return &draft{}
	}
	return &draft{rows.Schema{Fields: cloneFields(from.Fields), Key: slices.Clone(from.Key), LastID: from.LastID}}
}

func cloneFields(fields []rows.Field) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type.Fields = cloneFields(fields[i].Type.Fields)
	}
	return fields
}

func fieldNamed(fields []rows.Field, name string) *rows.Field {
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			return &fields[i]
		}
	}
	return nil
}

func fieldWithID(fields []rows.Field, id int) *rows.Field {
	for i := range fields {
		if fields[i].ID == id {
			return &fields[i]
		}
		if inner := fieldWithID(fields[i].Type.Fields, id); inner != nil {
			return inner
		}
	}
	return nil
}

// add returns the field of that name, which it adds if there is none.
func (s *draft) add(to *[]rows.Field, name string, t rows.Type) *rows.Field {
	if f := fieldNamed(*to, name); f != nil {
		return f
	}
	s.LastID++
	f := rows.Field{ID: s.LastID, Name: name, Type: t}
	f.Type.Fields = nil
	for _, member := range t.Fields {
		s.add(&f.Type.Fields, member.Name, member.Type)
	}
	if t.Kind == rows.Map {
		f.Type.Fields[0].Required = true
	}
	*to = append(*to, f)
	return &(*to)[len(*to)-1]
}

// growth is a change that a record needs: of the field with the ID, or below it.
type growth struct {
	// id is 0 for the row itself.
	id    int
	relax bool
	widen rows.Type
	add   *rows.Field
}

func (s *draft) grow(changes []growth) {
	for _, change := range changes {
		if change.id == 0 {
			s.add(&s.Fields, change.add.Name, change.add.Type)
			continue
		}
		switch f := fieldWithID(s.Fields, change.id); {
		case change.add != nil:
			s.add(&f.Type.Fields, change.add.Name, change.add.Type)
		case change.relax:
			f.Required = false
		default:
			f.Type = change.widen
		}
	}
}

// rename applies one statement's renames together, since they may swap names.
func (s *draft) rename(renames []envelopes.Rename, options *Options) error {
	fields := make([]*rows.Field, len(renames))
	for i, r := range renames {
		fields[i] = fieldNamed(s.Fields, r.From)
		if _, declared := options.declared(r.From); options.drops(r.From) && !options.drops(r.To) {
			return incompatible("column %s, which the configuration leaves out, was renamed to %s; leave that name out too", r.From, r.To)
		} else if _, again := options.declared(r.To); declared && !again && fields[i] != nil {
			return incompatible("column %s was renamed to %s; declare the new name in columns.types too", r.From, r.To)
		}
	}
	for i, r := range renames {
		if taken := fieldNamed(s.Fields, r.To); fields[i] != nil && taken != nil && !slices.Contains(fields, taken) {
			return incompatible("column %s was renamed to %s, but the table has both; with another engine, merge them and drop one, or rename %s", r.From, r.To, r.To)
		}
	}
	for i, r := range renames {
		if fields[i] != nil {
			fields[i].Name = r.To
		}
	}
	return nil
}

var errTooManyFields = fmt.Errorf("the table would have over %d columns; declare an object whose keys vary as json or as a map in columns.types", maxFields)

// check refuses names that a table cannot tell apart.
func (s *draft) check() error { return checkNames(s.Fields, "", map[string]bool{}) }

func checkNames(fields []rows.Field, above string, paths map[string]bool) error {
	for _, f := range fields {
		path := above + strings.ToLower(f.Name)
		switch {
		case f.Name == "":
			return errors.New("a field has an empty name; name it at the source, or declare the object around it as json")
		case paths[path]:
			return fmt.Errorf("two columns would both be known as %s; rename one, or leave it out with columns.drop", path)
		case len(paths) == maxFields:
			return errTooManyFields
		}
		paths[path] = true
		if err := checkNames(f.Type.Fields, path+".", paths); err != nil {
			return err
		}
	}
	return nil
}
