// Package grid is the fast path for runs of records that are written alike. It finds their cells with vector
// instructions, and then converts a column at a time. It takes only the usual spellings: any other cell goes back to
// the caller's converter, and any other record to the caller's parser, which thus gives every error.
package grid

import (
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	// vectorBytes is how far the kernels read past a row, within its capacity.
	vectorBytes = 32
	maxRowBytes = 1 << 20
	// A run is small enough to stay in the processor's cache while its columns are converted.
	maxRun, maxCells = 128, 1 << 13
	// A shorter run than minRun does not repay setting it up.
	minRun    = 4
	maxFields = maxCells / minRun
	maxRest   = 255
)

// span places a cell in its row. The kernels leave alone a cell whose size has other flags than they expect.
type span struct{ start, size uint32 }

const (
	// absent marks a null that the row does not spell.
	absent = 1 << 29
	// quoted marks a JSON string, whose span is inside the quotes.
	quoted = 1 << 30
	// unusual marks a cell with escapes, or one that the caller wants to see.
	unusual = 1 << 31
)

// Grid holds one run. The zero value is ready. It serves one goroutine.
type Grid struct {
	rows [][]byte
	// spans has fields entries for each row.
	spans  []span
	fields int
	// text is the flag of the cells that a string column takes as they are.
	text uint32
	// kept counts the rows of which no cell has been refused.
	kept int
	// cut is the record of which a row may be picked.
	cut struct {
		record []byte
		spans  []span
	}

	// Runs get shorter where cells are refused, and rarer where they stay short, so that odd data costs little more.
	limit, rest, lastRest int
}

// Due reports whether a run is worth trying after a record that was read the general way.
func (g *Grid) Due() bool {
	if g.rest > 0 {
		g.rest--
		return false
	}
	return Enabled
}

func (g *Grid) begin(fields int, text uint32) {
	g.rows, g.fields, g.text, g.kept = g.rows[:0], fields, text, 0
	g.limit = min(max(g.limit, minRun), maxRun, maxCells/max(fields, 1))
	if len(g.spans) < g.limit*fields {
		g.spans = make([]span, min(maxRun*fields, maxCells))
	}
}

// next returns the spans of the row to be added, or nil if the run is full.
func (g *Grid) next() *span {
	if len(g.rows) == g.limit || g.fields == 0 || g.fields > maxFields {
		return nil
	}
	return &g.spans[len(g.rows)*g.fields]
}

func (g *Grid) add(row []byte) { g.rows, g.kept = append(g.rows, row), g.kept+1 }

// Len counts the rows that are good so far.
func (g *Grid) Len() int { return g.kept }

// Row returns a row as it was written.
func (g *Grid) Row(i int) []byte { return g.rows[i] }

// Refuse ends the run before a row.
func (g *Grid) Refuse(row int) { g.kept = min(g.kept, row) }

// Single has Append pass on the cells that hold this text, which means something else than it says.
func (g *Grid) Single(text string) {
	for i, row := range g.rows[:g.kept] {
		cells := g.spans[i*g.fields:][:g.fields]
		for j, s := range cells {
			if int(s.size&^quoted) == len(text) && string(row[s.start:][:len(text)]) == text {
				cells[j].size |= unusual
			}
		}
	}
}

// Append adds a field's cells to a column. A cell that is not a plainly written value of the kind goes to other, as
// written if it is JSON, and other adds it or refuses its row. With a kind of 0, all do, and the column may be nil.
func (g *Grid) Append(c *columns.Column, kind rows.Kind, field int, other func(cell []byte) bool) {
	for row := 0; row < g.kept; row++ {
		if row += g.convert(c, kind, row, field); row == g.kept {
			return
		}
		if s := g.spans[row*g.fields+field]; s.size != absent {
			if !other(s.in(g.rows[row])) {
				g.kept = row
			}
		} else if c != nil {
			c.AppendNull()
		}
	}
}

func (s span) in(row []byte) []byte {
	start, end := s.start, s.start+s.size&^(quoted|unusual)
	if s.size&quoted != 0 {
		start, end = start-1, end+1
	}
	return row[start:end]
}

// convert appends cells from a row on while they are plain, and counts them.
func (g *Grid) convert(c *columns.Column, kind rows.Kind, row, field int) (done int) {
	if kind != rows.Long && kind != rows.Double && kind != rows.Boolean && kind != rows.String {
		return 0
	}
	words, bytes := c.Room(g.kept - row)
	from := cells{&g.rows[row], &g.spans[row*g.fields+field], g.fields}
	switch kind {
	case rows.Long:
		done = integers(words, from)
	case rows.Double:
		done = doubles(words, from)
	case rows.Boolean:
		done = booleans(words, from)
	default:
		done = texts(words, from, bytes, g.text)
	}
	c.Claim(done)
	return done
}

// cells are those of one field, from some row on.
type cells struct {
	row    *[]byte
	span   *span
	fields int
}

// End finishes a run. The caller keeps so many rows in its columns, and if more is false, reads the next record itself.
func (g *Grid) End() (kept int, more bool) {
	switch more = g.kept > 0 && g.kept == g.limit; {
	case more:
		g.limit *= 2
	case g.kept < len(g.rows):
		g.limit = g.kept
	}
	if g.kept < minRun {
		g.lastRest = min(2*g.lastRest+1, maxRest)
		g.rest = g.lastRest
	} else {
		g.lastRest = 0
	}
	clear(g.rows)
	return g.kept, more
}
