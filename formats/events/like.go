package events

import (
	"lakefeed/formats/envelopes"
	"lakefeed/formats/grid"
	"lakefeed/formats/jsonscan"
	"lakefeed/formats/rows"
)

// likeRecords is the fast path for plain JSON, where most records differ from the one before only in their values.
// It spares them the parser's nodes, and routing and planning.
type likeRecords struct {
	grid    grid.Grid
	stencil grid.Stencil
	parser  jsonscan.Parser
}

// applyLikeRecords follows a record that has just become a row of t. It adds the next ones that change no schema
// and are not rejected, and leaves the index at the last.
func (d *Decoder) applyLikeRecords(t *target) {
	l, e := &d.like, &d.event
	if d.config.Format != "json" || e.Op != envelopes.Insert || e.Shape != nil || !t.plan.made || !l.grid.Due() {
		return
	}
	l.stencil.Learn(d.record().Value, e.Rows[0].After)
	for more := true; more && d.index+1 < len(d.chunk.Records); {
		fields, next := l.grid.BeginJSON(&l.stencil), d.chunk.Records[d.index+1:]
		for i := range next {
			if r := &next[i]; len(r.Key)+len(r.Value) > d.config.MaxRecordBytes || !l.grid.AddJSON(&l.stencil, r.Value) {
				break
			}
		}
		if l.grid.Len() > 0 {
			d.writeGrid(t.root, t.root.order[:fields])
		}
		var kept int
		kept, more = l.grid.End()
		for i := range next[:kept] {
			t.run.Offsets, t.run.Batch.Ops = append(t.run.Offsets, next[i].Offset), append(t.run.Batch.Ops, rows.Put)
		}
		t.rollBack(t.len())
		d.index += kept
	}
}

func (d *Decoder) writeGrid(root *binding, members []match) {
	g := &d.like.grid
	for field := range members {
		m := &members[field]
		other := func(cell []byte) bool { return d.writeCell(m, cell) }
		if s := m.slot; s != nil && s.direct != jsonscan.Null {
			g.Append(s.column, s.field.Type.Kind, field, other)
		} else {
			g.Append(nil, 0, field, other)
		}
	}
	first := d.index
	for i := range root.slots {
		s := &root.slots[i]
		for row := 0; s.stamp != root.stamp && row < g.Len(); row++ {
			if d.index = first + 1 + row; s.isMetadata {
				d.writeMetadata(s, envelopes.Insert)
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
	case err != nil:
		return false
	case m.slot == nil:
		return m.dropped || !m.declared && v.Kind() == jsonscan.Null
	}
	d.growth = d.growth[:0]
	return d.write(m.slot, v) == nil && len(d.growth) == 0
}
