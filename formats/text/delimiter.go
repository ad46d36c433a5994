package text

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"lakefeed/formats/convert"
	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/rows"
)

var usualDelimiters = []string{",", ";", "\t", "|", "\x01"}

// separatorLine is the first line by which Excel is told a file's delimiter.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([^"\\\r\n])"?[,;\t]*(\r?\n|\r)`)

// readSeparatorLine takes the delimiter from Excel's line, if the file has one.
func (r *Reader) readSeparatorLine(l *layout) (found bool, err error) {
	head, _, err := r.stream.window(256)
	m := separatorLine.FindSubmatch(head)
	if m == nil || string(m[1]) == l.dialect.LineEnd || m[1][0] == l.dialect.Quote {
		return false, err
	}
	l.dialect.Delimiter = string(m[1])
	r.stream.skip(len(m[0]))
	return true, nil
}

// reading is the start of a file as one delimiter splits it.
type reading struct {
	dialect csvscan.Dialect
	sample  []record
	// width is the usual number of fields. alike counts the records that have it, the first of which is at top.
	width, alike, top int
}

// readAs splits the head by a delimiter, with the escapes that the head then shows.
func (r *Reader) readAs(dialect csvscan.Dialect, delimiter string, head []byte, final bool) reading {
	dialect.Delimiter = delimiter
	dialect = r.decoder.withEscapes(dialect, head, final)
	g := reading{dialect: dialect, sample: r.sample(csvscan.NewScanner(dialect), head, final)}
	if len(g.sample) > 0 {
		g.width = usualWidth(g.sample, func(fields []string) int { return len(fields) })
		isAlike := func(r record) bool { return len(r.fields) == g.width }
		g.alike, g.top = count(g.sample, isAlike), slices.IndexFunc(g.sample, isAlike)
	}
	return g
}

// isTable reports whether most records are split, into the same number of fields.
func (g reading) isTable() bool { return g.width > 1 && g.alike*2 > len(g.sample)-g.top }

func (g reading) splitsFirst() bool { return len(g.sample) > 0 && len(g.sample[0].fields) > 1 }

// isEven reports whether the records have one width, from the first that has it.
func (g reading) isEven() bool { return g.top+g.alike == len(g.sample) }

// findDialect returns the dialect in which the file's head is a table. With isGiven, the delimiter is only checked.
func (r *Reader) findDialect(dialect csvscan.Dialect, isGiven bool) (csvscan.Dialect, error) {
	d := r.decoder
	head, final, err := r.stream.window(headBytes)
	if err != nil {
		return dialect, err
	}
	isOther := func(other string) bool { return other != dialect.Delimiter && bytes.IndexByte(head, other[0]) >= 0 }
	if !slices.ContainsFunc(usualDelimiters, isOther) {
		return d.withEscapes(dialect, head, final), nil
	}
	usual := r.readAs(dialect, dialect.Delimiter, head, final)
	if len(usual.sample) == 0 {
		return usual.dialect, nil
	}
	// A script that reads only the first field as a string may mean whole lines, or the first of several.
	onlyCheck := isGiven || d.readsFirstFieldOnly()
	if onlyCheck && (usual.splitsFirst() || d.meansWholeLines(dialect.Delimiter)) {
		return usual.dialect, nil
	}
	others := r.otherTables(usual, head, final)
	if onlyCheck || !d.hasHeader() {
		others = slices.DeleteFunc(others, func(g reading) bool { return !g.splitsFirst() })
	}
	switch {
	case len(others) == 0:
		return usual.dialect, nil
	case onlyCheck:
		return dialect, atLine(usual.sample[0].line, fmt.Errorf(
			"the fields are separated by %q, not %q; "+
				"set fieldDelimiter, or read whole lines with fileFormat text and index 0",
			others[0].dialect.Delimiter, dialect.Delimiter))
	}
	return d.chooseDialect(usual, others, head)
}

// otherTables returns the readings by other delimiters that make a table.
func (r *Reader) otherTables(usual reading, head []byte, final bool) (tables []reading) {
	dialect := usual.dialect
	dialect.Backslash = r.decoder.syntax.Backslash
	sampled := head[:usual.sample[len(usual.sample)-1].end]
	for _, delimiter := range usualDelimiters {
		isFree := delimiter != dialect.Delimiter && delimiter != dialect.LineEnd && delimiter[0] != dialect.Quote
		if !isFree || !bytes.Contains(sampled, []byte(delimiter)) {
			continue
		}
		if g := r.readAs(dialect, delimiter, head, final); g.isTable() {
			tables = append(tables, g)
		}
	}
	return tables
}

// chooseDialect weighs the comma against other delimiters that make a table.
func (d *Decoder) chooseDialect(comma reading, tables []reading, head []byte) (csvscan.Dialect, error) {
	if comma.isTable() {
		tables = slices.Insert(tables, 0, comma)
	}
	tables = prefer(tables, func(g reading) bool {
		end := g.sample[len(g.sample)-1].end
		return csvscan.NewScanner(g.dialect).Strict(head[:end], true) == end
	})
	tables = prefer(tables, d.columnsFit)
	best := slices.MaxFunc(tables, func(a, b reading) int { return a.alike - b.alike })
	// A rival stands if it splits as many records, or if it splits the first and the best one needs a title.
	rival := slices.IndexFunc(tables, func(g reading) bool {
		return g.dialect != best.dialect && (g.alike == best.alike || g.top < best.top)
	})
	other := comma
	switch {
	case rival >= 0:
		other = tables[rival]
	case best.dialect == comma.dialect, best.isEven(), !comma.splitsFirst() && d.hasHeader():
		return best.dialect, nil
	case d.columnsFit(best) && !d.columnsFit(comma):
		return best.dialect, nil
	}
	return best.dialect, atLine(comma.sample[0].line, fmt.Errorf(
		"the fields could be separated by %q or by %q; set fieldDelimiter",
		best.dialect.Delimiter, other.dialect.Delimiter))
}

// prefer keeps the readings that pass a test, unless none does.
func prefer(readings []reading, passes func(reading) bool) []reading {
	kept := slices.DeleteFunc(slices.Clone(readings), func(g reading) bool { return !passes(g) })
	if len(kept) == 0 {
		return readings
	}
	return kept
}

// columnsFit reports whether a reading has the script's columns, with numbers where the script expects them.
func (d *Decoder) columnsFit(g reading) bool {
	if d.all {
		return true
	}
	if d.needsNames() {
		return slices.ContainsFunc(g.sample, d.hasNames)
	}
	fits := func(r record) bool {
		return every(d.options.Columns, func(c Column) bool {
			if c.Constant != nil || c.Index >= len(r.fields) {
				return c.Constant != nil
			}
			field := r.fields[c.Index]
			return !isNumeric(c.Type) || d.meansNothing(field) || convert.IsNumber([]byte(field))
		})
	}
	later := g.sample[len(g.sample)/2:]
	return count(later, fits)*2 >= len(later)
}

func isNumeric(t rows.Type) bool { return rows.Int <= t.Kind && t.Kind <= rows.Decimal }

func (d *Decoder) readsFirstFieldOnly() bool {
	return !d.all && every(d.options.Columns, func(c Column) bool {
		return c.Constant != nil || c.Index == 0 && c.Type.Kind == rows.String
	})
}

// meansWholeLines reports whether the script reads text as one field, or by a delimiter picked never to occur.
func (d *Decoder) meansWholeLines(delimiter string) bool {
	needsMore := !d.all && slices.ContainsFunc(d.options.Columns, func(c Column) bool {
		return c.Constant == nil && c.Index > 0
	})
	isUnusual := !slices.Contains(usualDelimiters[:4], delimiter)
	return !needsMore && (isUnusual || d.options.Format == Text && !d.all)
}
