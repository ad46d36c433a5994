package stream

import (
	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// tableView is a table as the decoding of one part found it.
type tableView struct {
	table  *table
	schema *rows.Schema
	halted bool
	// shared says that several sources feed the table.
	shared bool
}

func (t *table) view() tableView {
	return tableView{table: t, schema: t.schema, halted: t.halt != nil, shared: t.source == checkpoint.ManySources}
}

// isCurrent reports whether a part that a worker decoded is what the router would decode now.
func (p *decodedPart) isCurrent(tables *tableSet) bool {
	_, topicSources := tables.sourcesOf(p.chunk.Partition.Topic)
	if len(p.unadmitted) > 0 || p.topicSources != topicSources {
		return false
	}
	for _, found := range p.views {
		if *found != found.table.view() {
			return false
		}
	}
	return true
}

// partTables leads the decoder of one part to its tables. The decoder gets copies, whose schemas it may extend.
// Those reach the tables themselves only when the router accepts the part.
type partTables struct {
	tables *tableSet
	part   *decodedPart
	// mayAdmit is set on the router's goroutine, which alone opens tables and admits sources to them.
	mayAdmit bool
	copies   map[*table]*events.Table
}

func newPartTables(tables *tableSet, part *decodedPart) *partTables {
	return &partTables{tables: tables, part: part, copies: map[*table]*events.Table{}}
}

// Route implements events.Tables.
func (pt *partTables) Route(source checkpoint.Source) (*events.Table, error) {
	to, err := pt.tables.Routes.Route(pt.part.chunk.Partition.Topic, source)
	if to.Dropped() {
		return nil, err
	}
	if pt.mayAdmit {
		if err := pt.tables.admit(to); err != nil {
			return nil, err
		}
	}

	pt.tables.lock.RLock()
	defer pt.tables.lock.RUnlock()
	t := pt.tables.byName[to.Table]
	if t == nil || !t.hasMet(to.Source) {
		// The worker goes on, so that the router learns of all new tables at once and opens them together.
		pt.part.unadmitted = append(pt.part.unadmitted, to)
		return nil, nil
	}
	decoded := pt.copyOf(t)
	decoded.Shared = t.source == checkpoint.ManySources
	if refusal := t.refusals[to.Source]; refusal != nil {
		return nil, &events.Blocked{Table: decoded, Err: refusal}
	}
	return decoded, nil
}

// copyOf returns the decoder's copy of a table. The first call makes it, and adds the table's view to the part. The
// caller must hold the table set's lock.
func (pt *partTables) copyOf(t *table) *events.Table {
	if decoded := pt.copies[t]; decoded != nil {
		return decoded
	}
	p := pt.part.chunk.Partition
	decoded := &events.Table{
		Name: t.name.String(), Schema: t.schema, Options: &t.rules.Options,
		Applied: t.applied[p].Next, Stop: t.haltPoints[p],
	}
	if t.halt != nil {
		decoded.Applied = noLimit // a halted table passes over every record
	}
	pt.copies[t] = decoded
	pt.part.views[decoded] = new(t.view())
	return decoded
}
