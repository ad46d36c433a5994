package text

// This file finds the header of a file that may start with a title, as the exports of banks and spreadsheets do.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
)

const (
	// maxTitleRecords is the longest title that is skipped without skipLines. A longer one may be a table of its own.
	maxTitleRecords = 10
	// minTableRows is the fewest rows below a header that make a table.
	minTableRows = 2
)

// findHeader returns the header's index among the first records. The records above it are a title. A title is skipped
// only where the file proves it to be one, because taking a row for the header would lose that row. In doubt,
// findHeader fails or sets l.possibleHeaderLine.
func (l *fileLayout) findHeader(d *Decoder, sample []sampleRecord) (int, error) {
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
	case !d.needsNames() && usedWidth(first.fields) == usedWidth(header.fields) &&
		slices.ContainsFunc(o.Columns, isTyped):
		// Take the first record for the header. If that is wrong, the true header fails as a dirty row, with a hint.
		l.possibleHeaderLine = header.line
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

// likelyHeader returns the index of the record that looks most like the header, and whether no other could be it.
func (d *Decoder) likelyHeader(sample []sampleRecord, foundDelimiter bool) (at int, isCertain bool) {
	if at := slices.IndexFunc(sample, d.hasNames); at >= 0 {
		// A record above that looks like the rows below is no title: this may be two files, joined.
		isRow := func(r sampleRecord) bool { return at+1 < len(sample) && looksAlike(r, sample[at+1]) }
		return at, !slices.ContainsFunc(sample[:at], isRow)
	}
	width := usualWidth(sample, usedWidth)
	at = slices.IndexFunc(sample, func(r sampleRecord) bool {
		return usedWidth(r.fields) >= width && r.filledCount()*2 > usedWidth(r.fields)
	})
	switch {
	case width < 2 || at < 0 || usedWidth(sample[0].fields) == 0:
		return 0, true
	case at == 0:
		return d.headerBelowWideTitle(sample)
	}
	first, header := sample[0], sample[at]
	if !header.looksLikeNames() {
		// If the second record is as narrow as the first, the table is narrow and the wide records are bad rows.
		if at > 1 && usedWidth(first.fields) > 1 && usedWidth(sample[1].fields) == usedWidth(first.fields) {
			return 0, true
		}
		return at, false
	}
	// A line with one value counts as a title if empty fields follow it, or if the table has over two columns and its
	// delimiter was not guessed. Otherwise the file could be a single column whose values contain the delimiter.
	isOneCell := func(r sampleRecord) bool {
		return usedWidth(r.fields) == 1 && (len(r.fields) > 1 || (width > 2 && !foundDelimiter))
	}
	isHeader := isSetApart(sample, at) || d.labelsTypedColumn(header, sample[at+1:]) || every(sample[:at], isOneCell)
	titleIsTable := usedWidth(first.fields) > 1 && first.looksLikeNames() && at > minTableRows &&
		d.labelsTypedColumn(first, sample[1:at])
	return at, isHeader && !titleIsTable && at <= maxTitleRecords
}

// isSetApart reports whether a record follows an empty row, and the next record does not.
func isSetApart(sample []sampleRecord, at int) bool {
	return sample[at].afterGap && (at+1 == len(sample) || !sample[at+1].afterGap)
}

// headerBelowWideTitle looks for a header below a title that has as many cells as the table.
func (d *Decoder) headerBelowWideTitle(sample []sampleRecord) (at int, isCertain bool) {
	for at = 1; at <= maxTitleRecords && at+minTableRows < len(sample); at++ {
		r := sample[at]
		isCandidate := (at == 1 || isSetApart(sample, at)) && r.looksLikeNames() &&
			r.filledCount() >= sample[0].filledCount()
		if isCandidate && d.labelsTypedColumn(r, sample[at+1:]) {
			return at, at == 1 && isSetApart(sample, at)
		}
	}
	return 0, true
}

// hasNames reports whether the job lists columns by name, and the record has all those names.
func (d *Decoder) hasNames(r sampleRecord) bool {
	if !d.needsNames() {
		return false
	}
	names := r.names()
	return !slices.ContainsFunc(d.options.Columns, func(c Column) bool {
		return c.byName() && !slices.ContainsFunc(names, func(name string) bool { return d.matches(c.Name, name) })
	})
}

// filledCount counts the cells that have text. The first always counts: pandas and R give their row labels no name.
func (r sampleRecord) filledCount() int {
	return 1 + count(r.fields[min(1, len(r.fields)):], func(field string) bool { return field != "" })
}

// looksLikeNames reports whether the record's fields are distinct words, with none empty between them.
func (r sampleRecord) looksLikeNames() bool {
	names := r.fields[:usedWidth(r.fields)]
	distinct := len(slices.Compact(slices.Sorted(slices.Values(names))))
	return r.filledCount() == len(names) && distinct == len(names) && !slices.ContainsFunc(names, isTypedValue)
}

// labelsTypedColumn reports whether the record has a word above a column of nothing but numbers, dates or booleans.
func (d *Decoder) labelsTypedColumn(header sampleRecord, below []sampleRecord) bool {
	for i, name := range header.fields {
		isFilled := func(r sampleRecord) bool { return i < len(r.fields) && !d.isMissingValue(r.fields[i]) }
		isWord := func(r sampleRecord) bool { return isFilled(r) && !isTypedValue(r.fields[i]) }
		if !d.isMissingValue(name) && slices.ContainsFunc(below, isFilled) && !slices.ContainsFunc(below, isWord) {
			return true
		}
	}
	return false
}

// looksAlike reports whether two records have their empty fields, and their typed values, in the same places.
func looksAlike(a, b sampleRecord) bool {
	return slices.EqualFunc(a.fields, b.fields, func(x, y string) bool {
		return (x == "") == (y == "") && isTypedValue(x) == isTypedValue(y)
	})
}

var dateOrBoolean = regexp.MustCompile(`^(\d{1,4}[-/.:年]\d|(?i:true|false)$)`)

// isTypedValue reports whether a cell is a number, a date, a time or a boolean.
func isTypedValue(field string) bool {
	return convert.IsNumber([]byte(field)) || dateOrBoolean.MatchString(field)
}

var missingValueWords = []string{"", "-", "?", `\n`, "na", "n/a", "#n/a", "nan", "null", "none"}

// isMissingValue reports whether a cell is what people put where they have no value.
func (d *Decoder) isMissingValue(field string) bool {
	null := d.options.NullFormat
	return (null != nil && field == *null) || slices.Contains(missingValueWords, strings.ToLower(field))
}
