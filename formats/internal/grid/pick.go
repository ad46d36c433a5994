package grid

// Absent is the place of a field that is null because the record has no value for it.
const Absent = -1

// BeginPicks starts a run of rows that are only some of their records' values. Its records may fit different stencils.
func (g *Grid) BeginPicks(fields int) { g.begin(fields, quoted) }

// Full reports whether the run has no room for another row.
func (g *Grid) Full() bool { return g.next() == nil }

// Cut finds the values of a record, if it fits.
func (g *Grid) Cut(s *Stencil, record []byte) bool {
	if len(g.cut.spans) <= s.fields {
		g.cut.spans = make([]span, s.fields+1)
	}
	g.cut.record = record
	return s.cut(record, &g.cut.spans[0])
}

// Release drops the reference to the last record cut.
func (g *Grid) Release() { g.cut.record = nil }

// Value returns one of the values that Cut has found, as written.
func (g *Grid) Value(place int) []byte { return g.cut.spans[place].in(g.cut.record) }

// Valid reports whether some of those values are valid. One that is not plainly written goes to other.
func (g *Grid) Valid(places []int, other func(cell []byte) bool) bool {
	for {
		if places = places[plainValues(g.cut.record, g.cut.spans, places):]; len(places) == 0 {
			return true
		}
		if !other(g.Value(places[0])) {
			return false
		}
		places = places[1:]
	}
}

// Pick adds a row of those values, given the place of each field.
func (g *Grid) Pick(places []int) {
	row := g.spans[len(g.rows)*g.fields:][:g.fields]
	for field, place := range places {
		if place == Absent {
			row[field] = span{size: absent}
		} else {
			row[field] = g.cut.spans[place]
		}
	}
	g.add(g.cut.record)
}
