package parquet

import (
	"fmt"
	"math"
	"slices"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
)

// unwantedID is the ID of a file's field that has no counterpart in the wanted schema, when names are matched.
const unwantedID = math.MaxInt32

// projector matches a file's fields with those of a table's schema.
type projector struct {
	byName bool
	// leafTypes has the type in which each leaf is read, by the leaf's index.
	leafTypes []rows.Type
}

// project selects the file's columns that the schema has, in the types that the file has.
// rows.Conform then widens them, and adds those that the file lacks.
func project(file *decode.File, wanted *rows.Schema, byName bool) (decode.Selection, error) {
	p := projector{byName: byName, leafTypes: make([]rows.Type, len(file.Leaves))}
	// The nulls that stand for a missing column take memory too.
	nullRowBytes := decode.MinEntryBytes * max(rows.Width(wanted.Fields), 1)
	selection := decode.Selection{
		Schema:    &rows.Schema{},
		Converter: func(leaf *decode.Field) decode.Converter { return converterOf(leaf, p.leafTypes[leaf.FirstLeaf]) },
		MaxRows:   min(max(decode.BatchBytes/nullRowBytes, 1), decode.BatchRows),
	}
	for _, column := range file.Fields {
		if err := p.checkID(column); err != nil {
			return selection, err
		}
		want, isWanted := p.counterpart(column, wanted.Fields)
		if !isWanted {
			continue
		}
		stored, err := p.storedField(column, want)
		if err != nil {
			return selection, err
		}
		if !readableAs(stored.Type, want.Type) {
			return selection, fmt.Errorf("column %s is stored as %v, which cannot be read as %v",
				want.Name, stored.Type, want.Type)
		}
		selection.Columns = append(selection.Columns, column)
		selection.Schema.Fields = append(selection.Schema.Fields, stored)
	}
	return selection, nil
}

func (p *projector) checkID(f *decode.Field) error {
	if !p.byName && f.ID < 0 {
		return fmt.Errorf("column %s has no field ID; have the engine that added the file rewrite it", f.Name)
	}
	return nil
}

// counterpart finds a column or a member among the wanted ones.
func (p *projector) counterpart(f *decode.Field, wanted []rows.Field) (rows.Field, bool) {
	for i := range wanted {
		if (p.byName && wanted[i].Name == f.Name) || (!p.byName && wanted[i].ID == f.ID) {
			return wanted[i], true
		}
	}
	return rows.Field{ID: unwantedID}, false
}

// storedField describes a field as the file has it. When names are matched, it takes the IDs of its counterpart.
func (p *projector) storedField(f *decode.Field, want rows.Field) (rows.Field, error) {
	stored := rows.Field{ID: f.ID, Name: f.Name, Required: want.Required, Type: rows.Type{Kind: f.Kind}}
	if p.byName {
		stored.ID = want.ID
	}
	if err := p.checkID(f); err != nil {
		return stored, err
	}
	if f.Primitive != nil {
		var err error
		stored.Type, err = tableType(f, want.Type)
		p.leafTypes[f.FirstLeaf] = stored.Type
		return stored, err
	}
	for i, member := range f.Members {
		wantMember, _ := p.counterpart(member, want.Type.Fields)
		// The members of lists and maps have no names of their own.
		if p.byName && f.Kind != rows.Struct && f.Kind == want.Type.Kind {
			wantMember = want.Type.Fields[i]
		}
		storedMember, err := p.storedField(member, wantMember)
		if err != nil {
			return stored, err
		}
		stored.Type.Fields = append(stored.Type.Fields, storedMember)
	}
	return stored, nil
}

func readableAs(stored, wanted rows.Type) bool {
	if !stored.Nested() {
		return stored.Equal(wanted) || stored.WidensTo(wanted)
	}
	for _, member := range stored.Fields {
		at := slices.IndexFunc(wanted.Fields, func(f rows.Field) bool { return f.ID == member.ID })
		if at >= 0 && !readableAs(member.Type, wanted.Fields[at].Type) {
			return false
		}
	}
	return stored.Kind == wanted.Kind
}
