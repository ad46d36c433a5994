package events

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/envelopes"
	"lakefeed/formats/rows"
)

// plan is how events become a table's rows. It is made again for each chunk,
// and whenever the events' types or key columns change.
type plan struct {
	// made is set once a record has been written by the plan.
	made     bool
	shape    *envelopes.Shape
	keyNames []byte

	// key is empty for a table that appends.
	key      []string
	metadata []metadata
}

func (p *plan) fits(e *envelopes.Event) bool {
	return p.made && p.shape == e.Shape && string(p.keyNames) == string(e.KeyNames.Bytes())
}

func incompatible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrIncompatible, fmt.Sprintf(format, args...))
}

func (d *Decoder) makePlan(t *target) (p plan, err error) {
	p = plan{shape: d.event.Shape, keyNames: slices.Clone(d.event.KeyNames.Bytes())}
	if p.key, err = d.chooseKey(t); err != nil {
		return p, err
	}
	for _, name := range t.options.Metadata {
		m, _ := metadataNamed(name)
		p.metadata = append(p.metadata, m)
	}
	if (d.traits.Changes && len(p.key) == 0 || t.options.Mode == ChangeLog) && !slices.Contains(p.metadata, metaOp) {
		p.metadata = append(p.metadata, metaOp)
	}
	if len(p.key) > 0 && t.options.Mode == SoftDelete {
		p.metadata = append(p.metadata, metaDeleted)
	}
	return p, nil
}

// chooseKey takes the table's own key, else the configured one, else the event's.
func (d *Decoder) chooseKey(t *target) ([]string, error) {
	schema, configured := t.table.Schema, t.options.Key
	var stored []string
	var isLog bool
	if schema != nil {
		for _, f := range schema.Project(schema.Key).Fields {
			stored = append(stored, f.Name)
		}
		isLog = stored == nil && d.traits.Changes && fieldNamed(schema.Fields, metadataColumns[metaOp].column) != nil
	}
	switch {
	case t.options.Mode == ChangeLog:
		return nil, nil
	case isLog && len(configured) > 0:
		return nil, incompatible("the table was made without a key and holds every event, so it cannot take the key [%s]; write to another table, or remove it to build it again",
			strings.Join(configured, ", "))
	case isLog:
		return nil, nil
	case len(configured) > 0 && stored == nil:
		return configured, nil
	case len(configured) > 0:
		return stored, nil
	}
	named, err := d.eventKey()
	switch {
	case stored == nil && err != nil:
		return nil, fmt.Errorf("%w; name the key's columns in lake.key", err)
	case stored == nil:
		return named, nil
	case len(named) > 0 && (len(named) != len(stored) || slices.ContainsFunc(named, func(name string) bool { return !containsFold(stored, name) })):
		return nil, incompatible("the source's key is now [%s], and the table's is [%s]; if the old key is still unique, set it as the key in the configuration, and else remove the table to build it again",
			strings.Join(named, ", "), strings.Join(stored, ", "))
	}
	return stored, nil
}

// eventKey returns the key columns that the record names.
func (d *Decoder) eventKey() (names []string, err error) {
	for name := range d.event.KeyNames.Children() {
		names = append(names, string(name.Bytes()))
	}
	if names != nil || !d.traits.Changes || len(d.record().Key) == 0 {
		return names, nil
	}
	key, _, err := d.reader.Key(d.record().Key)
	for column := range key.Children() {
		// Debezium's topic router adds the table's name to the key.
		if !strings.HasPrefix(column.Name(), "__dbz__") {
			names = append(names, column.Name())
		}
	}
	return names, err
}

// complete gives a draft that has data columns what the plan asks of it.
func (p *plan) complete(s *draft, options *Options) error {
	if len(s.Fields) == 0 {
		return nil
	}
	for _, name := range options.Partitions {
		if declared, ok := options.declared(name); ok {
			s.add(&s.Fields, name, declared.Type)
		}
	}
	for _, m := range p.metadata {
		column := metadataColumns[m]
		if f := s.add(&s.Fields, column.column, rows.Type{Kind: column.kind}); f.Type.Kind != column.kind {
			return incompatible("column %s is of type %v, and lakefeed needs the name for a column of its own; rename it in the table", f.Name, f.Type)
		}
	}
	if len(s.Key) > 0 || slices.ContainsFunc(p.key, func(name string) bool { return fieldNamed(s.Fields, name) == nil }) {
		return nil
	}
	for _, name := range p.key {
		f := fieldNamed(s.Fields, name)
		if !canBeKey(f.Type) {
			return incompatible("key column %s is of type %v; declare an exact type for it in columns.types, or choose another key", f.Name, f.Type)
		}
		if !slices.Contains(s.Key, f.ID) {
			f.Required, s.Key = true, append(s.Key, f.ID)
		}
	}
	return nil
}
