// Package grid is the fast path for JSON and CSV records that share one layout. It finds their values with AVX2
// instructions, and then converts a column at a time.
//
// A run is the few records, up to 128, that a Grid holds at once. Each is a row, and each of its values a cell. A
// Template is the text around the values of a JSON record. The kernels are the functions written in assembly.
//
// The kernels take only the usual way to write a value. Any other cell goes to the caller's fallback, and any other
// record to the caller's parser. So the grid reports no errors, and the result is the same without it.
//
// Start at Grid. A caller goes through these steps:
//
//  1. After its own parser has read a record, it asks ShouldTry.
//  2. It fills the grid: with SplitLines for CSV, with BeginJSON and AddJSON for flat objects, or with BeginSelected,
//     Match and AddSelected for rows inside an envelope.
//  3. It calls Append for each field.
//  4. It calls End, and truncates its columns to the rows that were kept.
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
	// A run of fewer than minRun rows saves less time than it takes to set up.
	minRun    = 4
	maxFields = maxCells / minRun
	// maxBackoff is the most records that ShouldTry declines in a row.
	maxBackoff = 255
)

// span places a cell in its row. The high bits of size are flags. A kernel stops at a flag that it does not expect.
type span struct{ start, size uint32 }

const (
	// absentFlag marks a null for which the row has no text.
	absentFlag = 1 << 29
	// quotedFlag marks a JSON string, whose span is inside the quotes.
	quotedFlag = 1 << 30
	// unusualFlag marks a cell for the fallback: one with escapes, or one that MarkUnusual found.
	unusualFlag = 1 << 31
)

// Grid holds one run. The zero value is ready. It serves one goroutine.
type Grid struct {
	rows [][]byte
	// spans has fields entries for each row.
	spans  []span
	fields int
	// textFlag is the flag of the cells that a string column takes as they are.
	textFlag uint32
	// kept counts the rows before the first that was refused.
	kept int
	// matched is the record that Match last saw, with its values.
	matched struct {
		record []byte
		spans  []span
	}

	// limit is the most rows in the next run. It doubles after a full run, and shrinks when a cell is refused.
	limit int
	// backoff is how many more records ShouldTry declines, and lastBackoff is where that count began. It doubles with
	// each short run, so irregular data costs little extra.
	backoff, lastBackoff int
}

// ShouldTry reports whether a run is worth trying. Each call counts the backoff down, so call it at most once for each
// record that the caller has parsed itself.
func (g *Grid) ShouldTry() bool {
	if g.backoff > 0 {
		g.backoff--
		return false
	}
	return Enabled
}

func (g *Grid) begin(fields int, textFlag uint32) {
	g.rows = g.rows[:0]
	g.fields = fields
	g.textFlag = textFlag
	g.kept = 0
	g.limit = min(max(g.limit, minRun), maxRun, maxCells/max(fields, 1))
	if len(g.spans) < g.limit*fields {
		g.spans = make([]span, min(maxRun*fields, maxCells))
	}
}

// nextRowSpans returns the spans of the row to be added, or nil if the run is full.
func (g *Grid) nextRowSpans() *span {
	if len(g.rows) == g.limit || g.fields == 0 || g.fields > maxFields {
		return nil
	}
	return &g.spans[len(g.rows)*g.fields]
}

func (g *Grid) add(row []byte) {
	g.rows = append(g.rows, row)
	g.kept++
}

// Len counts the rows before the first that has been refused. Append and EndBefore can lower it.
func (g *Grid) Len() int { return g.kept }

// Row returns a row as it was written.
func (g *Grid) Row(i int) []byte { return g.rows[i] }

// EndBefore drops a row and all after it from the run.
func (g *Grid) EndBefore(row int) { g.kept = min(g.kept, row) }

// MarkUnusual sends the cells that hold this text to the fallback. It is for text with a special meaning, such as null.
func (g *Grid) MarkUnusual(text string) {
	for i, row := range g.rows[:g.kept] {
		cells := g.spans[i*g.fields:][:g.fields]
		for j, s := range cells {
			if int(s.size&^quotedFlag) == len(text) && string(row[s.start:][:len(text)]) == text {
				cells[j].size |= unusualFlag
			}
		}
	}
}

// Append adds a field's cells to a column. A cell that the kernels cannot convert to the kind goes to fallback, with
// its quotes if it is JSON. fallback appends the cell, or returns false to end the run before the cell's row. With a
// kind of 0 every cell goes to fallback, and the column may be nil.
func (g *Grid) Append(c *columns.Column, kind rows.Kind, field int, fallback func(cell []byte) bool) {
	for row := 0; row < g.kept; row++ {
		row += g.convert(c, kind, row, field)
		if row == g.kept {
			return
		}
		if s := g.spans[row*g.fields+field]; s.size != absentFlag {
			if !fallback(s.textIn(g.rows[row])) {
				g.kept = row
			}
		} else if c != nil {
			c.AppendNull()
		}
	}
}

// textIn returns the cell's text, with the quotes of a JSON string.
func (s span) textIn(row []byte) []byte {
	start, end := s.start, s.start+(s.size&^(quotedFlag|unusualFlag))
	if s.size&quotedFlag != 0 {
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
		done = texts(words, from, bytes, g.textFlag)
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

// End finishes a run, and returns the number of rows to keep. If more is false, the caller must parse the next record.
func (g *Grid) End() (kept int, more bool) {
	more = g.kept > 0 && g.kept == g.limit
	switch {
	case more:
		g.limit *= 2
	case g.kept < len(g.rows):
		g.limit = g.kept
	}
	if g.kept < minRun {
		g.lastBackoff = min(2*g.lastBackoff+1, maxBackoff)
		g.backoff = g.lastBackoff
	} else {
		g.lastBackoff = 0
	}
	clear(g.rows)
	return g.kept, more
}
