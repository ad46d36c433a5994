package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
)

func canBeKey(t rows.Type) bool { return !t.Nested() && t.Kind != rows.Float && t.Kind != rows.Double }

// keyNames lists a schema's key columns, for a message.
func keyNames(schema *rows.Schema) string { return flow.FieldNames(schema.Project(schema.Key).Fields) }

// sourceKey returns the names of the source table's primary key columns. renamed has from's columns as the job names
// them. If the key cannot be used, sourceKey adds a note to r and returns nothing.
func sourceKey(r *flow.Run, from *rows.Schema, renamed []rows.Field) (key []string) {
	if !r.FromDatabase {
		return nil
	}
	for _, id := range from.Key {
		field := renamed[from.Index(id)]
		if !canBeKey(field.Type) {
			r.Notes.Addf("the table gets no key, because its primary key has %q, which is floating-point or nested",
				field.Name)
			return nil
		}
		key = append(key, field.Name)
	}
	return key
}

// chooseKey returns the key that the table must have, or nothing if any will do.
//
// The constant partition columns are added to a key that comes from the source. Each of their partitions, say a day,
// holds a whole copy of the source, so the source's key alone is not unique.
func (p schemaPlanner) chooseKey() ([]string, error) {
	// In a sync, p.key is the source's. Otherwise it is the script's, which is taken as it is.
	isDatabaseSync := p.run.IsDatabaseSync
	if p.noKey || (len(p.key) > 0 && !isDatabaseSync) {
		return p.key, nil
	}
	var constants []string
	for _, field := range p.partitionBy {
		if p.job.isConstant(field.Column) {
			constants = append(constants, field.Column)
		}
	}
	key := p.key
	if !isDatabaseSync && (p.stored == nil || len(constants) > 0) {
		key = sourceKey(p.run, p.from, p.job.fields)
	}
	if len(key) == 0 {
		return nil, nil
	}
	joined := slices.Clone(key)
	for _, name := range constants {
		if !slices.ContainsFunc(joined, func(other string) bool { return strings.EqualFold(other, name) }) {
			joined = append(joined, name)
		}
	}
	switch {
	case p.stored != nil && len(joined) > len(key) && hasKey(p.stored, key):
		return nil, fmt.Errorf("its key lacks the constant partition column %q, so these rows would take the place of "+
			`those in other partitions; load a new table, or give "key": [%s] to move the rows`,
			joined[len(key)], keyNames(p.stored))
	case p.stored != nil && !isDatabaseSync:
		return nil, nil // an existing table keeps its own key
	}
	return joined, nil
}

// hasKey reports whether a schema's key is exactly these columns, in any order.
func hasKey(schema *rows.Schema, names []string) bool {
	keyFields := schema.Project(schema.Key).Fields
	isAbsent := func(name string) bool { return flow.FindField(keyFields, name) < 0 }
	return len(names) == len(keyFields) && !slices.ContainsFunc(names, isAbsent)
}

// applyKey sets to.Key for a new table, and makes its key columns required. For an existing table it checks the key.
func (p schemaPlanner) applyKey(to *rows.Schema, names []string) error {
	isNew := p.stored == nil
	var key []int
	for _, name := range names {
		at, err := flow.NamedColumn(to, "key", name)
		if err != nil {
			return err
		}
		field := &to.Fields[at]
		if !canBeKey(field.Type) || slices.Contains(key, field.ID) {
			return fmt.Errorf("%q cannot be in the key: it is floating-point, nested or named twice", name)
		}
		key = append(key, field.ID)
		if isNew {
			field.Required = true
		}
	}
	sorted := func(ids []int) []int { return slices.Sorted(slices.Values(ids)) }
	switch {
	case isNew:
		to.Key = key
	case p.noKey && len(to.Key) > 0:
		return fmt.Errorf(`its key is %s, and "key": [] asks for none: leave that out, or load another table`,
			keyNames(to))
	case len(to.Key) == 0 && (len(key) > 0 || p.mode == upsert):
		return errors.New("it has no key, and cannot be given one: " +
			"use append or overwrite without a key, or another table")
	case len(key) > 0 && !slices.Equal(sorted(key), sorted(to.Key)):
		return fmt.Errorf("its key is %s, not %s", keyNames(to), strings.Join(names, ", "))
	}
	if p.mode == upsert && len(to.Key) == 0 {
		return errors.New(`upsert needs a key, as in "key": ["id"]`)
	}
	return nil
}

// keepsKey reports whether the table's key is that of from, unconverted.
func keepsKey(m *flow.Mapping, from *rows.Schema) bool {
	if len(from.Key) == 0 || len(m.To.Key) != len(from.Key) {
		return false
	}
	for _, id := range m.To.Key {
		at := m.To.Index(id)
		if m.Sources[at].Index < 0 {
			return false
		}
		source := from.Fields[m.Sources[at].Index]
		if !slices.Contains(from.Key, source.ID) || !source.Type.Equal(m.To.Fields[at].Type) {
			return false
		}
	}
	return true
}
