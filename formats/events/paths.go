package events

// This file applies the options that name a member of a nested value. A path joins the members' names with dots, and
// passes through lists: items.sku is the sku of each item.

import (
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

func (o *Options) hasPaths() bool {
	return slices.ContainsFunc(o.Names(), func(name string) bool { return strings.Contains(name, ".") })
}

// memberPath returns the path of a member of a nested value. The row's own path is "".
func memberPath(above string, kind rows.Kind, name string) string {
	switch {
	case kind == rows.List:
		return above
	case above == "":
		return name
	}
	return above + "." + name
}

func isBelow(path, above string) bool {
	return len(path) > len(above) && path[len(above)] == '.' && strings.EqualFold(path[:len(above)], above)
}

func anyBelow(paths []string, above string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return isBelow(path, above) })
}

// reachesInto reports whether some members of the value at a path may be left out.
func (o *Options) reachesInto(path string) bool {
	return path == "" || anyBelow(o.Drop, path) || anyBelow(o.Keep, path) && !containsFold(o.Keep, path)
}

// dropsAny reports whether a path is left out, by itself or with a value around it.
func (o *Options) dropsAny(path string) bool {
	for end := range len(path) {
		if path[end] != '.' {
			continue
		}
		if above := path[:end]; o.drops(above) || !o.reachesInto(above) {
			return o.drops(above)
		}
	}
	return o.drops(path)
}

// pruneShape returns a source's type without the members that are left out, or whose type is declared by a path.
// The latter are added with their first value.
func (o *Options) pruneShape(shape *envelopes.Shape, path string) *envelopes.Shape {
	if shape == nil || shape.Type.Kind != rows.Struct && shape.Type.Kind != rows.List {
		return shape
	}
	pruned := *shape
	pruned.Members = nil
	for _, member := range shape.Members {
		inner := memberPath(path, shape.Type.Kind, member.Name)
		_, declared := o.declared(inner)
		if shape.Type.Kind == rows.Struct && path != "" && (declared || o.dropsAny(inner)) {
			continue
		}
		pruned.Members = append(pruned.Members, envelopes.Member{Name: member.Name, Shape: o.pruneShape(member.Shape, inner)})
	}
	return &pruned
}

// followDeclaredPaths holds the members that the table has to the types that are declared for them.
func (s *draft) followDeclaredPaths(fields []rows.Field, above string, options *Options) error {
	for i := range fields {
		f := &fields[i]
		path := memberPath(above, rows.Struct, f.Name)
		if declared, ok := options.declared(path); ok && above != "" && !s.extend(&f.Type, declared.Type, isSame) {
			return incompatible("column %s is of type %v, and columns.types declares %v; make them agree, "+
				"or remove the table to build it again", path, f.Type, declared.Type)
		}
		if err := s.followDeclaredPaths(structMembers(f.Type), path, options); err != nil {
			return err
		}
	}
	return nil
}

// structMembers returns the members of a struct, or of the structs in a list.
func structMembers(t rows.Type) []rows.Field {
	for t.Kind == rows.List {
		t = t.Fields[0].Type
	}
	if t.Kind != rows.Struct {
		return nil
	}
	return t.Fields
}

// applyPaths gives the new columns their declared members, and takes out those that are dropped.
func (o *Options) applyPaths(changes []growth, schema *rows.Schema) []growth {
	return slices.DeleteFunc(changes, func(change growth) bool {
		if change.add == nil {
			return false
		}
		var above string
		if change.id != 0 {
			above, _ = pathOfID(schema.Fields, rows.Struct, "", change.id)
		}
		change.add.Type = o.typeAt(memberPath(above, rows.Struct, change.add.Name), change.add.Type)
		return change.add.Type.Kind == 0
	})
}

func pathOfID(fields []rows.Field, kind rows.Kind, above string, id int) (string, bool) {
	for _, f := range fields {
		path := memberPath(above, kind, f.Name)
		if f.ID == id {
			return path, true
		}
		if inner, found := pathOfID(f.Type.Fields, f.Type.Kind, path, id); found {
			return inner, true
		}
	}
	return "", false
}

// typeAt returns the type for a new column, given the one that its values suggest. It has no kind if nothing is left.
func (o *Options) typeAt(path string, guessed rows.Type) rows.Type {
	if declared, ok := o.declared(path); ok {
		return declared.Type
	}
	return o.memberTypesAt(path, guessed)
}

func (o *Options) memberTypesAt(path string, guessed rows.Type) rows.Type {
	if guessed.Kind != rows.Struct && guessed.Kind != rows.List {
		return guessed
	}
	t := rows.Type{Kind: guessed.Kind}
	for _, f := range guessed.Fields {
		inner := memberPath(path, guessed.Kind, f.Name)
		switch {
		case guessed.Kind == rows.List:
			f.Type = o.memberTypesAt(inner, f.Type)
		case o.reachesInto(path) && o.drops(inner):
			continue
		default:
			f.Type = o.typeAt(inner, f.Type)
		}
		if f.Type.Kind != 0 {
			t.Fields = append(t.Fields, f)
		}
	}
	if len(t.Fields) == 0 {
		return rows.Type{}
	}
	return t
}

// noteNames adds to the result the configured names that the event is the first to have.
func (d *Decoder) noteNames(t *target) {
	d.unmatched = slices.DeleteFunc(d.unmatched, func(name string) bool {
		matched := slices.ContainsFunc(d.event.Rows, func(row envelopes.Images) bool {
			return hasPath(row.After, name) || hasPath(row.Before, name)
		})
		if matched && slices.Contains(t.options.Names(), name) {
			d.result.Matched = append(d.result.Matched, name)
			return true
		}
		return false
	})
}

func hasPath(v jsonscan.Value, path string) bool {
	if v.Kind() == jsonscan.String {
		v = parseEmbedded(v)
	}
	for child := range v.Children() {
		var found bool
		switch {
		case v.Kind() != jsonscan.Array:
			found = memberHasPath(child.Name(), child, path)
		case isAvroEntry(child):
			found = memberHasPath(string(child.At(1).Bytes()), child.At(2), path)
		default:
			found = hasPath(child, path)
		}
		if found {
			return true
		}
	}
	return false
}

func memberHasPath(name string, value jsonscan.Value, path string) bool {
	return strings.EqualFold(name, path) || isBelow(path, name) && hasPath(value, path[len(name)+1:])
}

// HasPath reports whether a table has a column, or a member of one, of this name.
func HasPath(fields []rows.Field, path string) bool {
	return slices.ContainsFunc(fields, func(f rows.Field) bool {
		return strings.EqualFold(f.Name, path) || isBelow(path, f.Name) && HasPath(structMembers(f.Type), path[len(f.Name)+1:])
	})
}
