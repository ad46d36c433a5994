package text

// This file detects a file's delimiter. Each usual delimiter splits the first records in its own way, which gives a
// candidate. The one that makes a table is taken. Where two could be right, the file is refused.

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
func (r *Reader) readSeparatorLine(l *fileLayout) (found bool, err error) {
	head, _, err := r.input.window(256)
	m := separatorLine.FindSubmatch(head)
	if m == nil || string(m[1]) == l.dialect.LineEnd || m[1][0] == l.dialect.Quote {
		return false, err
	}
	l.dialect.Delimiter = string(m[1])
	r.input.skip(len(m[0]))
	return true, nil
}

// candidate is the start of a file as one delimiter splits it.
type candidate struct {
	dialect csvscan.Dialect
	sample  []sampleRecord
	// width is the usual number of fields.
	width int
	// usualCount counts the records of that width, and firstUsual is the index of the first.
	usualCount, firstUsual int
}

// trySplit splits the head by a delimiter. It detects the escapes anew, because they depend on the delimiter.
func (r *Reader) trySplit(dialect csvscan.Dialect, delimiter string, head []byte, final bool) candidate {
	dialect.Delimiter = delimiter
	dialect = r.decoder.withEscapes(dialect, head, final)
	c := candidate{dialect: dialect, sample: r.sample(csvscan.NewScanner(dialect), head, final)}
	if len(c.sample) > 0 {
		c.width = usualWidth(c.sample, func(fields []string) int { return len(fields) })
		isUsual := func(r sampleRecord) bool { return len(r.fields) == c.width }
		c.usualCount = count(c.sample, isUsual)
		c.firstUsual = slices.IndexFunc(c.sample, isUsual)
	}
	return c
}

// isTable reports whether most records are split, into the same number of fields.
func (c candidate) isTable() bool { return c.width > 1 && c.usualCount*2 > len(c.sample)-c.firstUsual }

func (c candidate) splitsFirst() bool { return len(c.sample) > 0 && len(c.sample[0].fields) > 1 }

// isEven reports whether all records have the usual width, from the first that has it.
func (c candidate) isEven() bool { return c.firstUsual+c.usualCount == len(c.sample) }

// findDialect returns the dialect in which the file's head is a table. isGiven says that the job or the file names the
// delimiter, which is then only checked.
func (r *Reader) findDialect(dialect csvscan.Dialect, isGiven bool) (csvscan.Dialect, error) {
	d := r.decoder
	head, final, err := r.input.window(headBytes)
	if err != nil {
		return dialect, err
	}
	isOther := func(other string) bool {
		return other != dialect.Delimiter && bytes.IndexByte(head, other[0]) >= 0
	}
	if !slices.ContainsFunc(usualDelimiters, isOther) {
		return d.withEscapes(dialect, head, final), nil
	}
	configured := r.trySplit(dialect, dialect.Delimiter, head, final)
	if len(configured.sample) == 0 {
		return configured.dialect, nil
	}
	// A job that reads only the first field, as a string, may mean whole lines. So its delimiter is only checked.
	onlyCheck := isGiven || d.readsFirstFieldOnly()
	if onlyCheck && (configured.splitsFirst() || d.meansWholeLines(dialect.Delimiter)) {
		return configured.dialect, nil
	}
	others := r.otherCandidates(configured, head, final)
	if onlyCheck || !d.hasHeader() {
		others = slices.DeleteFunc(others, func(c candidate) bool { return !c.splitsFirst() })
	}
	switch {
	case len(others) == 0:
		return configured.dialect, nil
	case onlyCheck:
		return dialect, atLine(configured.sample[0].line, fmt.Errorf(
			"the fields are separated by %q, not %q; "+
				"set fieldDelimiter, or read whole lines with fileFormat text and index 0",
			others[0].dialect.Delimiter, dialect.Delimiter))
	}
	return d.chooseDialect(configured, others, head)
}

// otherCandidates returns the candidates for the other delimiters that make a table.
func (r *Reader) otherCandidates(configured candidate, head []byte, final bool) (tables []candidate) {
	dialect := configured.dialect
	dialect.Backslash = r.decoder.csv.Backslash
	sampled := head[:configured.sample[len(configured.sample)-1].end]
	for _, delimiter := range usualDelimiters {
		isFree := delimiter != dialect.Delimiter && delimiter != dialect.LineEnd && delimiter[0] != dialect.Quote
		if !isFree || !bytes.Contains(sampled, []byte(delimiter)) {
			continue
		}
		if c := r.trySplit(dialect, delimiter, head, final); c.isTable() {
			tables = append(tables, c)
		}
	}
	return tables
}

// chooseDialect weighs the comma against other delimiters that make a table.
func (d *Decoder) chooseDialect(comma candidate, tables []candidate, head []byte) (csvscan.Dialect, error) {
	if comma.isTable() {
		tables = slices.Insert(tables, 0, comma)
	}
	tables = prefer(tables, func(c candidate) bool {
		end := c.sample[len(c.sample)-1].end
		return csvscan.NewScanner(c.dialect).WellFormedLength(head[:end], true) == end
	})
	tables = prefer(tables, d.columnsFit)
	best := slices.MaxFunc(tables, func(a, b candidate) int { return a.usualCount - b.usualCount })
	// Another candidate is a rival if it splits as many records, or if its table starts higher up than the best one's.
	rival := slices.IndexFunc(tables, func(c candidate) bool {
		return c.dialect != best.dialect && (c.usualCount == best.usualCount || c.firstUsual < best.firstUsual)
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

// prefer keeps the candidates that pass a test, unless none does.
func prefer(candidates []candidate, test func(candidate) bool) []candidate {
	kept := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !test(c) })
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

// columnsFit reports whether a candidate has the job's columns, with numbers where the job expects them.
func (d *Decoder) columnsFit(split candidate) bool {
	if d.allColumns {
		return true
	}
	if d.needsNames() {
		return slices.ContainsFunc(split.sample, d.hasNames)
	}
	fits := func(r sampleRecord) bool {
		return every(d.options.Columns, func(c Column) bool {
			if c.Constant != nil || c.Index >= len(r.fields) {
				return c.Constant != nil
			}
			field := r.fields[c.Index]
			return !isNumeric(c.Type) || d.isMissingValue(field) || convert.IsNumber([]byte(field))
		})
	}
	later := split.sample[len(split.sample)/2:]
	return count(later, fits)*2 >= len(later)
}

func isNumeric(t rows.Type) bool { return rows.Int <= t.Kind && t.Kind <= rows.Decimal }

func (d *Decoder) readsFirstFieldOnly() bool {
	return !d.allColumns && every(d.options.Columns, func(c Column) bool {
		return c.Constant != nil || (c.Index == 0 && c.Type.Kind == rows.String)
	})
}

// meansWholeLines reports whether the job seems to want each line as one field: it needs no second field, and either
// lists its columns in the format text or has a delimiter that was picked never to occur.
func (d *Decoder) meansWholeLines(delimiter string) bool {
	needsMore := !d.allColumns && slices.ContainsFunc(d.options.Columns, func(c Column) bool {
		return c.Constant == nil && c.Index > 0
	})
	// \x01, the last of the usual delimiters, is also what jobs pick to split nothing.
	isUnusual := !slices.Contains(usualDelimiters[:len(usualDelimiters)-1], delimiter)
	return !needsMore && (isUnusual || (d.options.Format == Text && !d.allColumns))
}
