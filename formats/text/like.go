package text

import (
	"bytes"
	"slices"

	"lakefeed/formats/internal/grid"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// likeRecords is the fast path for the records that follow a good one and are laid out as it is.
type likeRecords struct {
	grid    grid.Grid
	template grid.Template
	parser  jsonscan.Parser
}

// readLikeLines follows a good record of so many fields, which ends at next. It returns where it stopped.
func (w *worker) readLikeLines(fields, next int) int {
	g := &w.like.grid
	// A line with more fields than most is good only while those are empty.
	for more := g.ShouldTry() && (w.most == 0 || fields <= w.most); more; {
		g.SplitLines(&w.dialect, fields, w.text[next:])
		for i := 0; i < g.Len(); i++ {
			if row := g.Row(i); len(row) > safeFieldLength || len(w.header) > 0 && bytes.HasPrefix(bytes.TrimPrefix(row, []byte("\ufeff")), w.header) {
				g.EndBefore(i)
			}
		}
		next, more = w.appendGrid(next, 0, func(column int) int {
			if w.fields[column] >= fields {
				return -1
			}
			return w.fields[column]
		}, func(column int, cell []byte) bool {
			t := &w.targets[column]
			return t.Append(&w.columns[column], &t.Type, cell) == nil
		})
	}
	return next
}

// readLikeJSONLines follows a good record, whose line ends at next. It returns where it stopped.
func (w *worker) readLikeJSONLines(record []byte, next int) int {
	l := &w.like
	if w.dialect.LineEnd != "\n" || !l.grid.ShouldTry() || slices.ContainsFunc(w.targets, func(t target) bool { return t.isWhole }) {
		return next
	}
	l.template.Learn(record, w.keys.last)
	for more := true; more; {
		fields := l.grid.BeginJSON(&l.template)
		for rest := w.text[next:]; ; {
			end := bytes.IndexByte(rest, '\n')
			if end < 0 || !l.grid.AddJSON(&l.template, rest[:end]) {
				break
			}
			rest = rest[end+1:]
		}
		for field, key := range w.keys.recent[:fields] {
			if len(key.exact) == 0 {
				l.grid.Append(nil, 0, field, func(cell []byte) bool {
					v, err := l.parser.ParseMember(cell)
					return err == nil && (!w.all || v.Kind() == jsonscan.Null)
				})
			}
		}
		next, more = w.appendGrid(next, 1, func(column int) int { return w.targets[column].node - 1 }, func(column int, cell []byte) bool {
			t := &w.targets[column]
			v, err := l.parser.ParseMember(cell)
			return err == nil && t.AppendJSON(&w.columns[column], &t.Type, v) == nil
		})
	}
	return next
}

// appendGrid converts the run of lines at start, whose rows lack gap bytes each. A column's field is negative if there is none.
func (w *worker) appendGrid(start, gap int, fieldOf func(column int) int, other func(column int, cell []byte) bool) (next int, more bool) {
	g := &w.like.grid
	if null := w.options.NullFormat; null != nil {
		g.MarkUnusual(*null)
	}
	for i := range w.targets {
		t, c := &w.targets[i], &w.columns[i]
		if !t.isConstant && fieldOf(i) >= 0 {
			kind := t.Kind
			if t.Wary && kind == rows.Double {
				kind = 0 // the kernel would take 1.234 at face value
			}
			g.Append(c, kind, fieldOf(i), func(cell []byte) bool { return other(i, cell) })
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
	w.lineAt(start)
	for i := range g.Len() {
		w.out.Lines = append(w.out.Lines, w.line)
		w.line, w.counted = w.line+1, w.counted+len(g.Row(i))+gap
	}
	kept, more := g.End()
	w.out.Batch.Len += kept
	w.truncate()
	return w.counted, more
}
