package events

import (
	"errors"
	"fmt"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// plan is how events become a table's rows. It is made again for each chunk,
// and whenever the events' types or key columns change.
type plan struct {
	// made is set once a record has been written by the plan.
	made      bool
	shape     *envelopes.Shape
	sourceKey []string

	// key is empty for a table that appends.
	key []string
	// beyondSource holds the key's columns that the source's key lacks, if an event may leave out their old values.
	beyondSource []string
	metadata     []metadata
}

func (p *plan) fits(shape *envelopes.Shape, sourceKey []string) bool {
	return p.made && p.shape == shape && slices.Equal(p.sourceKey, sourceKey)
}

// leavesOutShard reports whether the Kafka key names a shard that the table's key has no column for.
func (p *plan) leavesOutShard() bool {
	return len(p.key) > 0 && slices.Contains(p.sourceKey, envelopes.ShardColumn) && !containsFold(p.key, envelopes.ShardColumn)
}

func incompatible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrIncompatible, fmt.Sprintf(format, args...))
}

func (d *Decoder) makePlan(t *target, sourceKey []string, unreadable error) (p plan, err error) {
	if _, interrupted := errors.AsType[*envelopes.Interruption](unreadable); interrupted {
		return p, unreadable
	}
	p = plan{shape: d.event.Shape, sourceKey: sourceKey}
	if p.key, err = d.chooseKey(t, sourceKey, unreadable); err != nil {
		return p, err
	}
	if len(sourceKey) > 0 && (d.traits.PartialImages || !d.traits.Changes) {
		p.beyondSource = slices.DeleteFunc(withoutFold(p.key, sourceKey), t.options.addsMetadata)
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
