package text

import (
	"bytes"

	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// fastPath reads the records that follow a good one and have its layout, a column at a time. It stops before any record
// that may be dirty, so the result is the same without it. Package grid explains how it works.
type fastPath struct {
	grid     grid.Grid
	template grid.Template
	// parser reads the JSON cells that the grid cannot convert itself.
	parser jsonscan.Parser
}

// readSimilarLines reads the CSV or text lines from the offset next on, after a good record of that many fields.
// It returns the offset at which it stopped.
func (w *blockParser) readSimilarLines(fields, next int) int {
	g := &w.fastPath.grid
	// A line with more than maxFields is good only if the extra ones are empty, which the grid does not check.
	if !g.ShouldTry() || (w.maxFields > 0 && fields > w.maxFields) {
		return next
	}
	fieldOf := func(column int) int {
		if w.fields[column] >= fields {
			return noField
		}
		return w.fields[column]
	}
	fallback := func(column int, cell []byte) bool {
		t := &w.targets[column]
		return t.Append(&w.columns[column], &t.Type, cell) == nil
	}
	for more := true; more; {
		g.SplitLines(&w.dialect, fields, w.text[next:])
		for i := 0; i < g.Len(); i++ {
			if row := g.Row(i); len(row) > safeFieldLength || w.startsLikeHeader(row) {
				g.EndBefore(i)
			}
		}
		next, more = w.appendGrid(next, 0, fieldOf, fallback)
	}
	return next
}

func (l *fileLayout) startsLikeHeader(row []byte) bool {
	return len(l.header) > 0 && bytes.HasPrefix(bytes.TrimPrefix(row, []byte("\ufeff")), l.header)
}

// readSimilarJSONLines is readSimilarLines for JSONL. record is the text of the good record that was just read.
func (w *blockParser) readSimilarJSONLines(record []byte, next int) int {
	f := &w.fastPath
	if w.dialect.LineEnd != "\n" || !f.grid.ShouldTry() || w.readsWholeRecord() {
		return next
	}
	// The record is flat, so its nodes after the first are the grid's fields.
	fieldOf := func(column int) int { return w.targets[column].node - 1 }
	fallback := func(column int, cell []byte) bool {
		t := &w.targets[column]
		v, err := f.parser.ParseMember(cell)
		return err == nil && t.AppendJSON(&w.columns[column], &t.Type, v) == nil
	}
	f.template.Learn(record, w.keys.last)
	for more := true; more; {
		fields := f.grid.BeginJSON(&f.template)
		f.addJSONLines(w.text[next:])
		w.checkUnreadFields(fields)
		next, more = w.appendGrid(next, len("\n"), fieldOf, fallback)
	}
	return next
}

// addJSONLines fills the grid with the first lines of text, until one does not match the template.
func (f *fastPath) addJSONLines(text []byte) {
	for {
		end := bytes.IndexByte(text, '\n')
		if end < 0 || !f.grid.AddJSON(&f.template, text[:end]) {
			return
		}
		text = text[end+1:]
	}
}

// checkUnreadFields checks the values under the keys that match no column exactly. It ends the run at one that is
// invalid JSON. If the job reads all columns, it ends the run at any but null, because that value would be lost.
func (w *blockParser) checkUnreadFields(fields int) {
	f := &w.fastPath
	isHarmless := func(cell []byte) bool {
		v, err := f.parser.ParseMember(cell)
		return err == nil && (!w.allColumns || v.Kind() == jsonscan.Null)
	}
	for field, key := range w.keys.recent[:fields] {
		if len(key.exact) == 0 {
			f.grid.Append(nil, 0, field, isHarmless)
		}
	}
}

// appendGrid converts the grid's lines, which begin at the offset start, and returns the offset after those it kept.
// gap is the bytes between two of the grid's rows. fieldOf returns a column's field, or a negative number for none.
func (w *blockParser) appendGrid(
	start, gap int, fieldOf func(column int) int, fallback func(column int, cell []byte) bool,
) (next int, more bool) {
	g := &w.fastPath.grid
	if null := w.options.NullFormat; null != nil {
		g.MarkUnusual(*null)
	}
	for i := range w.targets {
		t, c := &w.targets[i], &w.columns[i]
		if !t.isConstant && fieldOf(i) >= 0 {
			kind := t.Kind
			if t.PointIsAmbiguous && kind == rows.Double {
				// Kind 0 sends every cell to fallback, since the grid would read 1.234 as a fraction.
				kind = 0
			}
			g.Append(c, kind, fieldOf(i), func(cell []byte) bool { return fallback(i, cell) })
			continue
		}
		for row := 0; row < g.Len(); row++ {
			if !t.isConstant {
				c.AppendNull()
			} else if t.Append(c, &t.Type, t.constant) != nil {
				g.EndBefore(row)
			}
		}
	}
	w.lineAt(start) // counts the lines before the run
	for i := range g.Len() {
		w.out.Lines = append(w.out.Lines, w.line)
		w.line++
		w.counted += len(g.Row(i)) + gap
	}
	kept, more := g.End()
	w.out.Batch.Len += kept
	w.truncate()
	return w.counted, more
}
