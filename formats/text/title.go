package text

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
)

const (
	// longestTitle is the most records that are skipped unasked. More may be a table of their own.
	longestTitle = 10
	// fewestRows make a table, below their header.
	fewestRows = 2
)

// findHeader returns the header's place among the first records. Those above it are a title. A title is skipped only
// where the file proves it to be one, because taking a row for the header would lose that row.
func (l *layout) findHeader(d *Decoder, sample []record) (int, error) {
	o := &d.options
	if o.SkipLinesGiven && o.SkipLines == 0 {
		return 0, nil
	}
	at, isCertain := d.likelyHeader(sample, l.foundDelimiter)
	first, header := sample[0], sample[at]
	isTyped := func(c Column) bool { return c.Constant == nil && c.Type.Kind != rows.String }
	switch {
	case at == 0, o.SkipLinesGiven && !isCertain:
		return 0, nil
	case o.SkipLinesGiven:
		return 0, atLine(first.line, fmt.Errorf(
			"%.64q is a title, not a header; the header is line %d, so set skipLines to %d",
			first.raw, header.line, header.line-1))
	case isCertain:
		return at, nil
	case !d.needsNames() && used(first.fields) == used(header.fields) && slices.ContainsFunc(o.Columns, isTyped):
		// If it is a row, it is a dirty one, and errorLimit decides.
		l.doubtfulLine = header.line
		return 0, nil
	}
	keep := "set skipLines to 0"
	if l.foundDelimiter && len(first.fields) == 1 {
		keep = `set fieldDelimiter to ","`
	}
	return 0, atLine(first.line, fmt.Errorf(
		"%.64q could be a title or the header; if the header is line %d, set skipLines to %d, and otherwise %s",
		first.raw, header.line, header.line-1, keep))
}

// likelyHeader returns the place of the record that looks most like the header, and whether no other could be it.
func (d *Decoder) likelyHeader(sample []record, foundDelimiter bool) (at int, isCertain bool) {
	if at := slices.IndexFunc(sample, d.hasNames); at >= 0 {
		// What looks like the rows below is no title: the file may be two, joined.
		isRow := func(r record) bool { return at+1 < len(sample) && looksAlike(r, sample[at+1]) }
		return at, !slices.ContainsFunc(sample[:at], isRow)
	}
	width := usualWidth(sample, used)
	at = slices.IndexFunc(sample, func(r record) bool {
		return used(r.fields) >= width && r.filled()*2 > used(r.fields)
	})
	switch {
	case width < 2 || at < 0 || used(sample[0].fields) == 0:
		return 0, true
	case at == 0:
		return d.headerBelowWideTitle(sample)
	}
	first, header := sample[0], sample[at]
	if !header.isNames() {
		// Where rows as narrow as the first record follow it, the wide ones are the odd ones.
		if at > 1 && used(first.fields) > 1 && used(sample[1].fields) == used(first.fields) {
			return 0, true
		}
		return at, false
	}
	// Lines of one field above a few narrow ones could also be a single column whose values hold the delimiter.
	isOneCell := func(r record) bool {
		return used(r.fields) == 1 && (len(r.fields) > 1 || width > 2 && !foundDelimiter)
	}
	isHeader := isSetApart(sample, at) || d.namesValues(header, sample[at+1:]) || every(sample[:at], isOneCell)
	titleIsTable := used(first.fields) > 1 && first.isNames() && at > fewestRows && d.namesValues(first, sample[1:at])
	return at, isHeader && !titleIsTable && at <= longestTitle
}

// isSetApart reports whether a record follows an empty row, in a file whose rows do not all.
func isSetApart(sample []record, at int) bool {
	return sample[at].afterGap && (at+1 == len(sample) || !sample[at+1].afterGap)
}

// headerBelowWideTitle looks for a header below a title that has as many cells as the table.
func (d *Decoder) headerBelowWideTitle(sample []record) (at int, isCertain bool) {
	for at = 1; at <= longestTitle && at+fewestRows < len(sample); at++ {
		r := sample[at]
		isCandidate := (at == 1 || isSetApart(sample, at)) && r.isNames() && r.filled() >= sample[0].filled()
		if isCandidate && d.namesValues(r, sample[at+1:]) {
			return at, at == 1 && isSetApart(sample, at)
		}
	}
	return 0, true
}

// hasNames reports whether the script has columns by name, and the record has them all.
func (d *Decoder) hasNames(r record) bool {
	if !d.needsNames() {
		return false
	}
	names := r.names()
	return !slices.ContainsFunc(d.options.Columns, func(c Column) bool {
		return c.byName() && !slices.ContainsFunc(names, func(name string) bool { return d.matches(c.Name, name) })
	})
}

// filled counts the cells that have text. The first always counts: pandas and R give their row labels no name.
func (r record) filled() int {
	return 1 + count(r.fields[min(1, len(r.fields)):], func(field string) bool { return field != "" })
}

// isNames reports whether the record is a run of different words.
func (r record) isNames() bool {
	names := r.fields[:used(r.fields)]
	distinct := len(slices.Compact(slices.Sorted(slices.Values(names))))
	return r.filled() == len(names) && distinct == len(names) && !slices.ContainsFunc(names, isValue)
}

// namesValues reports whether the record has a word above a column of nothing but numbers, dates or booleans.
func (d *Decoder) namesValues(header record, below []record) bool {
	for i, name := range header.fields {
		isFilled := func(r record) bool { return i < len(r.fields) && !d.meansNothing(r.fields[i]) }
		isWord := func(r record) bool { return isFilled(r) && !isValue(r.fields[i]) }
		if !d.meansNothing(name) && slices.ContainsFunc(below, isFilled) && !slices.ContainsFunc(below, isWord) {
			return true
		}
	}
	return false
}

func looksAlike(a, b record) bool {
	return slices.EqualFunc(a.fields, b.fields, func(x, y string) bool {
		return (x == "") == (y == "") && isValue(x) == isValue(y)
	})
}

var dateOrBoolean = regexp.MustCompile(`^(\d{1,4}[-/.:年]\d|(?i:true|false)$)`)

// isValue reports whether a cell is a number, a date, a time or a boolean.
func isValue(field string) bool {
	return convert.IsNumber([]byte(field)) || dateOrBoolean.MatchString(field)
}

var wordsForNothing = []string{"", "-", "?", `\n`, "na", "n/a", "#n/a", "nan", "null", "none"}

// meansNothing reports whether a cell is what people put where they have no value.
func (d *Decoder) meansNothing(field string) bool {
	null := d.options.NullFormat
	return null != nil && field == *null || slices.Contains(wordsForNothing, strings.ToLower(field))
}
