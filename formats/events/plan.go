package events

import (
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// plan says which key and which metadata columns a table's rows get. It is made again for each chunk,
// and whenever the events' shape or key columns change.
type plan struct {
	// valid is set once a record has been written by the plan.
	valid bool
	// shape and sourceKey are those of the event that the plan was made for.
	shape     *envelopes.Shape
	sourceKey []string

	// key is the table's. It is empty for a table that only appends.
	key []string
	// extraKeyColumns are in key but not in sourceKey. They are listed only if an event may omit their old values.
	extraKeyColumns []string
	metadata        []metadata
}

func (p *plan) fits(shape *envelopes.Shape, sourceKey []string) bool {
	return p.valid && p.shape == shape && slices.Equal(p.sourceKey, sourceKey)
}

// omitsShard reports whether the Kafka key names a shard that the table's key has no column for.
func (p *plan) omitsShard() bool {
	hasShard := slices.Contains(p.sourceKey, envelopes.ShardColumn)
	return hasShard && len(p.key) > 0 && !containsFold(p.key, envelopes.ShardColumn)
}

// makePlan plans for the current event. keyErr is the error from reading its Kafka key, if there was one.
func (d *Decoder) makePlan(t *tableBuffer, sourceKey []string, keyErr error) (p plan, err error) {
	if isRegistryError(keyErr) {
		return p, keyErr
	}
	p = plan{shape: d.event.Shape, sourceKey: sourceKey}
	p.key, err = d.chooseKey(t, sourceKey, keyErr)
	if err != nil {
		return p, err
	}
	if len(sourceKey) > 0 && (d.traits.PartialImages || !d.traits.Changes) {
		p.extraKeyColumns = slices.DeleteFunc(withoutFold(p.key, sourceKey), t.options.addsMetadata)
	}
	for _, name := range t.options.Metadata {
		m, _ := metadataNamed(name)
		p.metadata = append(p.metadata, m)
	}
	logsEvents := t.options.Mode == ChangeLog || (d.traits.Changes && len(p.key) == 0)
	if logsEvents && !slices.Contains(p.metadata, metaOp) {
		p.metadata = append(p.metadata, metaOp)
	}
	if len(p.key) > 0 && t.options.Mode == SoftDelete {
		p.metadata = append(p.metadata, metaDeleted)
	}
	return p, nil
}

// completeSchema adds the declared partition columns, the metadata columns and the key to a schema that has columns.
func (p *plan) completeSchema(s *schemaBuilder, options *Options) error {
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
		f := s.add(&s.Fields, column.column, rows.Type{Kind: column.kind})
		if f.Type.Kind != column.kind {
			return incompatible("column %s is of type %v, and lakefeed needs the name for a column of its own; "+
				"rename it in the table", f.Name, f.Type)
		}
	}
	return p.setKey(s)
}

// setKey gives a schema its key, once all of the key's columns exist.
func (p *plan) setKey(s *schemaBuilder) error {
	isMissing := func(name string) bool { return fieldNamed(s.Fields, name) == nil }
	if len(s.Key) > 0 || slices.ContainsFunc(p.key, isMissing) {
		return nil
	}
	for _, name := range p.key {
		f := fieldNamed(s.Fields, name)
		if !canBeKey(f.Type) {
			return incompatible("key column %s is of type %v; "+
				"declare an exact type for it in columns.types, or choose another key", f.Name, f.Type)
		}
		if !slices.Contains(s.Key, f.ID) {
			f.Required = true
			s.Key = append(s.Key, f.ID)
		}
	}
	return nil
}
