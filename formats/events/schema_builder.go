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

// schemaBuilder is a private copy of a schema, to be edited.
type schemaBuilder struct{ rows.Schema }

func newSchemaBuilder(from *rows.Schema) *schemaBuilder {
	if from == nil {
		return &schemaBuilder{}
	}
	return &schemaBuilder{
		rows.Schema{Fields: cloneFields(from.Fields), Key: slices.Clone(from.Key), LastID: from.LastID},
	}
}

func cloneFields(fields []rows.Field) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type.Fields = cloneFields(fields[i].Type.Fields)
	}
	return fields
}

// fieldWithID searches nested types too. It returns a pointer into fields, or nil.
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

// add returns the field of that name. If there is none, it adds one, with new IDs for it and its members.
func (s *schemaBuilder) add(to *[]rows.Field, name string, t rows.Type) *rows.Field {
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

// schemaChange is a change that a value needs. One of makeOptional, widenTo and add is set.
type schemaChange struct {
	// fieldID is the field to change, or the struct to add to. It is 0 for the row itself.
	fieldID      int
	makeOptional bool
	widenTo      rows.Type
	add          *rows.Field
}

func (s *schemaBuilder) apply(changes []schemaChange) {
	for _, change := range changes {
		if change.fieldID == 0 {
			s.add(&s.Fields, change.add.Name, change.add.Type)
			continue
		}
		switch f := fieldWithID(s.Fields, change.fieldID); {
		case change.add != nil:
			s.add(&f.Type.Fields, change.add.Name, change.add.Type)
		case change.makeOptional:
			f.Required = false
		default:
			f.Type = change.widenTo
		}
	}
}

// rename applies one statement's renames together, since they may swap names.
func (s *schemaBuilder) rename(renames []envelopes.Rename, options *Options) error {
	fields := make([]*rows.Field, len(renames))
	for i, r := range renames {
		fields[i] = fieldNamed(s.Fields, r.From)
		if options.drops(r.From) && !options.drops(r.To) {
			return incompatible("column %s, which the configuration leaves out, was renamed to %s; "+
				"leave that name out too", r.From, r.To)
		}
		_, oldIsDeclared := options.declared(r.From)
		_, newIsDeclared := options.declared(r.To)
		if oldIsDeclared && !newIsDeclared && fields[i] != nil {
			return incompatible("column %s was renamed to %s; declare the new name in columns.types too", r.From, r.To)
		}
	}
	for i, r := range renames {
		taken := fieldNamed(s.Fields, r.To)
		if fields[i] != nil && taken != nil && !slices.Contains(fields, taken) {
			return incompatible("column %s was renamed to %s, but the table has both; "+
				"with another engine, merge them and drop one, or rename %s", r.From, r.To, r.To)
		}
	}
	for i, r := range renames {
		if fields[i] != nil {
			fields[i].Name = r.To
		}
	}
	return nil
}

var errTooManyFields = fmt.Errorf("the table would have over %d columns; "+
	"declare an object whose keys vary as json or as a map in columns.types", maxFields)

// validate refuses names that a table cannot tell apart.
func (s *schemaBuilder) validate() error { return checkNames(s.Fields, "", map[string]bool{}) }

func checkNames(fields []rows.Field, above string, paths map[string]bool) error {
	for _, f := range fields {
		path := above + strings.ToLower(f.Name)
		switch {
		case f.Name == "":
			return errors.New("a field has an empty name; " +
				"name it at the source, or declare the object around it as json")
		case paths[path]:
			return fmt.Errorf("two columns would both be known as %s; rename one, or leave it out with columns.drop",
				path)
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
