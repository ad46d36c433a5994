package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// nestedCaster converts a list, a map or a struct to another of its kind, member by member.
func (p *Parser) nestedCaster(column arrow.Array, from rows.Type, to *rows.Type) (Caster, error) {
	sources, span := membersOf(column)
	members := make([]Caster, len(to.Fields))
	taken := make([]bool, len(from.Fields))
	for i, f := range to.Fields {
		at := i
		if to.Kind == rows.Struct {
			at = indexOfField(from.Fields, f.Name)
		}
		if at < 0 {
			members[i] = castToNull
			continue
		}
		var err error
		members[i], err = p.Caster(sources[at], from.Fields[at].Type, f.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		taken[at] = true
	}
	if !slices.Contains(taken, true) {
		return nil, fmt.Errorf("%v and %v have no member's name in common", from, *to)
	}
	fields := slices.Clone(to.Fields)
	fields[0].Required = fields[0].Required || to.Kind == rows.Map
	return func(c *columns.Column, row int) error {
		for at, end := span(row); at < end; at++ {
			for i, source := range sources {
				if p.KeepMembers && !taken[i] && source.IsValid(int(at)) {
					return lostMemberError(from.Fields[i].Name, to)
				}
			}
			for i, cast := range members {
				if err := cast(&c.Members[i], int(at)); err != nil {
					return fmt.Errorf("%s: %w", fields[i].Name, err)
				}
				if err := checkRequired(&c.Members[i], &fields[i]); err != nil {
					return err
				}
			}
		}
		c.AppendNested()
		return nil
	}, nil
}

func castToNull(c *columns.Column, _ int) error {
	c.AppendNull()
	return nil
}

// indexOfField prefers the exact name to one in another letter case. It returns -1 if there is neither.
func indexOfField(fields []rows.Field, name string) int {
	if at := slices.IndexFunc(fields, func(f rows.Field) bool { return f.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(fields, func(f rows.Field) bool { return strings.EqualFold(f.Name, name) })
}

// membersOf returns a nested column's member arrays, and a function that gives a row's range in those arrays.
func membersOf(column arrow.Array) (members []arrow.Array, span func(row int) (start, end int64)) {
	switch column := column.(type) {
	case *array.Map:
		return []arrow.Array{column.Keys(), column.Items()}, column.ValueOffsets
	case *array.List:
		return []arrow.Array{column.ListValues()}, column.ValueOffsets
	case *array.Struct:
		for i := range column.NumField() {
			members = append(members, column.Field(i))
		}
	}
	return members, func(row int) (int64, int64) { return int64(row), int64(row) + 1 }
}
