package events

// This file applies the options that name a member of a nested value. A path joins the members' names with dots, and
// passes through lists: items.sku is the sku of each item.

import (
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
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

// isBelow reports whether path names something inside above, as a.b.c is inside a.
func isBelow(path, above string) bool {
	return len(path) > len(above) && path[len(above)] == '.' && strings.EqualFold(path[:len(above)], above)
}

func anyBelow(paths []string, above string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return isBelow(path, above) })
}

// prunesInside reports whether some members of the value at a path may be left out.
func (o *Options) prunesInside(path string) bool {
	return path == "" || anyBelow(o.Drop, path) || (anyBelow(o.Keep, path) && !containsFold(o.Keep, path))
}

// dropsPathOrParent reports whether a path is left out, by itself or as part of a value around it.
func (o *Options) dropsPathOrParent(path string) bool {
	for end := range len(path) {
		if path[end] != '.' {
			continue
		}
		if above := path[:end]; o.drops(above) || !o.prunesInside(above) {
			return o.drops(above)
		}
	}
	return o.drops(path)
}

// pruneShape returns a source's type without the members that are left out, or whose type is declared by a path.
// The latter are added with their first value.
func (o *Options) pruneShape(shape *envelopes.Shape, path string) *envelopes.Shape {
	if shape == nil || (shape.Type.Kind != rows.Struct && shape.Type.Kind != rows.List) {
		return shape
	}
	pruned := *shape
	pruned.Members = nil
	for _, member := range shape.Members {
		inner := memberPath(path, shape.Type.Kind, member.Name)
		_, declared := o.declared(inner)
		if shape.Type.Kind == rows.Struct && path != "" && (declared || o.dropsPathOrParent(inner)) {
			continue
		}
		pruned.Members = append(pruned.Members, envelopes.Member{
			Name: member.Name, Shape: o.pruneShape(member.Shape, inner),
		})
	}
	return &pruned
}

// applyDeclaredPaths widens the existing nested members to their declared types, and fails where it cannot.
func (s *schemaBuilder) applyDeclaredPaths(fields []rows.Field, above string, options *Options) error {
	for i := range fields {
		f := &fields[i]
		path := memberPath(above, rows.Struct, f.Name)
		declared, ok := options.declared(path)
		if ok && above != "" && !s.extend(&f.Type, declared.Type, isSameOrWider) {
			return incompatible("column %s is of type %v, and columns.types declares %v; make them agree, "+
				"or remove the table to build it again", path, f.Type, declared.Type)
		}
		if err := s.applyDeclaredPaths(structMembers(f.Type), path, options); err != nil {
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

// typeAt returns the type for a new column, given the inferred one. It has no kind if all its members are dropped.
func (o *Options) typeAt(path string, inferred rows.Type) rows.Type {
	if declared, ok := o.declared(path); ok {
		return declared.Type
	}
	return o.memberTypesAt(path, inferred)
}

// memberTypesAt is typeAt for the members only. It ignores a type declared for the path itself, which a list shares
// with its elements.
func (o *Options) memberTypesAt(path string, inferred rows.Type) rows.Type {
	if inferred.Kind != rows.Struct && inferred.Kind != rows.List {
		return inferred
	}
	t := rows.Type{Kind: inferred.Kind}
	for _, f := range inferred.Fields {
		inner := memberPath(path, inferred.Kind, f.Name)
		switch {
		case inferred.Kind == rows.List:
			f.Type = o.memberTypesAt(inner, f.Type)
		case o.prunesInside(path) && o.drops(inner):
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
