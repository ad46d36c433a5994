package events

import (
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// likeRecords is the fast path for JSON, where most records differ from one before only in their values.
// It spares them the parser's nodes, and routing and planning.
type likeRecords struct {
	grid    grid.Grid
	stencil grid.Stencil
	parser  jsonscan.Parser
	// rows goes with the grid's.
	rows []likeRow
}

type likeRow struct {
	record int
	op     envelopes.Op
}

// applyLikeRecords follows a record that has just become a row of t. It adds the next ones that change no schema
// and are not rejected, and leaves the index at the last.
func (d *Decoder) applyLikeRecords(t *target) {
	switch e := &d.event; {
	case !t.plan.made || len(e.Rows) != 1:
	case d.config.Format == "json" && e.Shape == nil && d.like.grid.Due():
		d.like.stencil.Learn(d.record().Value, e.Rows[0].After)
		d.applyRuns(t, d.cutPlainRows)
	case d.config.Format == "debezium" && d.like.grid.Due():
		d.applyLikeEvents(t)
	}
}

// applyRuns has cut fill the grid with the records after the index, for as long as they fit.
func (d *Decoder) applyRuns(t *target, cut func(*target)) {
	l, members := &d.like, t.root.order[:d.event.Rows[0].After.Len()]
	for more := true; more && d.index+1 < len(d.chunk.Records); {
		l.rows = l.rows[:0]
		if cut(t); l.grid.Len() > 0 {
			d.writeGrid(t.root, members)
		}
		// The general path notes a delete, for the tombstone or the insert after it.
		for l.grid.Len() > 0 && l.rows[l.grid.Len()-1].op == envelopes.Delete {
			l.grid.Refuse(l.grid.Len() - 1)
		}
		var kept int
		kept, more = l.grid.End()
		for _, row := range l.rows[:kept] {
			if d.index = row.record; row.op == envelopes.Delete {
				d.endRow(t, rows.Delete)
			} else {
				d.endRow(t, rows.Put)
			}
		}
		t.rollBack(t.len())
	}
}

func (d *Decoder) cutPlainRows(*target) {
	l := &d.like
	l.grid.BeginJSON(&l.stencil)
	for i := d.index + 1; i < len(d.chunk.Records); i++ {
		if r := &d.chunk.Records[i]; len(r.Key)+len(r.Value) > d.config.MaxRecordBytes || !l.grid.AddJSON(&l.stencil, r.Value) {
			break
		}
		l.rows = append(l.rows, likeRow{i, envelopes.Insert})
	}
	l.singleOutPlaceholders()
}

// singleOutPlaceholders keeps the grid from storing them as text.
func (l *likeRecords) singleOutPlaceholders() {
	for _, text := range envelopes.PlainPlaceholders() {
		l.grid.Single(text)
	}
}

func (d *Decoder) writeGrid(root *binding, members []match) {
	g := &d.like.grid
	for field := range members {
		m := &members[field]
		other := func(cell []byte) bool { return d.writeCell(m, cell) }
		switch s := m.slot; {
		case s == nil:
			g.Append(nil, 0, field, other)
		case s.direct == jsonscan.Null:
			g.Append(s.column, 0, field, other)
		default:
			g.Append(s.column, s.field.Type.Kind, field, other)
		}
	}
	first := d.index
	for i := range root.slots {
		s := &root.slots[i]
		if s.stamp == root.stamp {
			continue
		}
		for _, row := range d.like.rows[:g.Len()] {
			if d.index = row.record; s.isMetadata && row.op != envelopes.Delete {
				d.writeMetadata(s, row.op)
			} else {
				s.column.AppendNull()
			}
		}
	}
	d.index = first
}

func (d *Decoder) writeCell(m *match, cell []byte) bool {
	v, err := d.like.parser.ParseMember(cell)
	switch {
	case err != nil || d.traits.Placeholders && envelopes.IsPlaceholder(v):
		return false
	case m.slot == nil:
		return m.dropped || !m.declared && v.Kind() == jsonscan.Null
	}
	d.growth = d.growth[:0]
	return d.write(m.slot, v) == nil && len(d.growth) == 0
}
