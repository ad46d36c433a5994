package text

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/internal/csvscan"
)

// noField is the field index of a constant column, or of a column that the file lacks.
const noField = -1

func (d *Decoder) hasHeader() bool { return d.options.SkipHeader || d.needsNames() }

// startDelimited reads the header of CSV or text, and finds each column's field.
func (r *Reader) startDelimited(l *fileLayout) error {
	d := r.decoder
	sample, err := r.sampleTable(l)
	if err != nil || len(sample) == 0 {
		return err
	}
	var names []string
	if d.hasHeader() {
		at, err := l.findHeader(d, sample)
		if err != nil {
			return err
		}
		l.hasTitle = at > 0
		sample = sample[at:]
		header := sample[0]
		if err := r.checkQuotes(header); err != nil {
			return err
		}
		names = header.names()
		l.header = bytes.Clone(header.raw)
		l.headerLine = header.line
		r.input.skip(header.end)
	} else {
		// There is an empty name for each field of the widest record. A record whose quote never closes has no
		// fields, and one column lets it be reported like any other bad record.
		names = []string{""}
		for _, record := range sample {
			names = append(names, make([]string, max(0, len(record.fields)-len(names)))...)
		}
	}
	l.Decoder = d.withSchema(names)
	if err := l.findFields(names); err != nil {
		return atLine(sample[0].line, err)
	}
	seen := l.newEvidence()
	for _, record := range sample {
		observeFields(l, seen, record.fields)
	}
	l.markAmbiguousPoints(seen)
	r.escapes.active = d.csv.findEscapes && !l.dialect.Backslash
	return nil
}

// sampleTable detects the dialect, sets it in l and r.scanner, and returns the first records. An empty file has none.
func (r *Reader) sampleTable(l *fileLayout) ([]sampleRecord, error) {
	isGiven, err := r.readSeparatorLine(l)
	if err != nil {
		return nil, err
	}
	configured := l.dialect
	for {
		l.dialect, err = r.findDialect(configured, isGiven || r.decoder.csv.delimiterGiven)
		if err != nil {
			return nil, err
		}
		l.foundDelimiter = l.dialect.Delimiter != r.decoder.csv.Delimiter
		r.scanner = csvscan.NewScanner(l.dialect)
		head, _, err := r.peekHead(nil)
		if err != nil || len(head) == 0 {
			return nil, err
		}
		if sample := r.sample(r.scanner, head, true); len(sample) > 0 {
			return sample, nil
		}
		r.input.skip(len(head))
	}
}

// checkQuotes refuses a header with broken quotes, which may have swallowed the rows below it.
func (r *Reader) checkQuotes(header sampleRecord) error {
	r.scanner.Scan(append(bytes.Clone(header.raw), r.input.lineEnd...), 0)
	if r.scanner.Status != csvscan.OK {
		return atLine(header.line, fmt.Errorf("the header is broken: %s", statusReasons[r.scanner.Status]))
	}
	return nil
}

// findFields sets l.fields and the bounds on a record's width. names are those of the file's fields, and are empty
// without a header.
func (l *fileLayout) findFields(names []string) error {
	l.fields = make([]int, len(l.options.Columns))
	for i, c := range l.options.Columns {
		var err error
		switch {
		case c.Constant != nil:
			l.fields[i] = noField
		case c.byName():
			l.fields[i], err = l.findName(names, c.Name)
		default:
			l.fields[i], err = l.followIndex(names, c.Index)
		}
		if err != nil {
			return err
		}
	}
	needed := slices.Max(l.fields) + 1
	l.namedFields = usedWidth(names)
	if l.allColumns {
		l.maxFields = max(needed, l.namedFields)
		return l.checkAllRead(names)
	}
	l.minFields = needed
	if l.header != nil {
		l.maxFields = max(needed, len(names))
	}
	return nil
}

// followIndex finds a column in a later file, whose columns may be in another order. It returns the field with the
// name that the first file's header has at this index.
func (l *fileLayout) followIndex(names []string, index int) (int, error) {
	nameAt := func(header []string) string {
		if index < len(header) {
			return header[index]
		}
		return ""
	}
	name := nameAt(l.firstHeader)
	if l.allColumns && l.header != nil && name == "" && index >= len(names) {
		return noField, nil
	}
	if name == nameAt(names) {
		return index, nil
	}
	isName := func(other string) bool { return name != "" && l.matches(name, other) }
	isMissing := !slices.ContainsFunc(names, isName)
	switch {
	case isMissing && l.allColumns:
		return noField, nil
	case isMissing, count(l.firstHeader, isName) > 1:
		return 0, l.headerDiffersError(names)
	}
	return l.findName(names, name)
}

// checkAllRead refuses a later file with a column that the first file lacks.
func (l *fileLayout) checkAllRead(names []string) error {
	isRead := make([]bool, l.maxFields)
	for _, field := range l.fields {
		if field != noField {
			isRead[field] = true
		}
	}
	if slices.Contains(isRead, false) {
		return l.headerDiffersError(names)
	}
	return nil
}

func (l *fileLayout) headerDiffersError(names []string) error {
	return fmt.Errorf("the header has %s, but the first file's has %s; list the columns that all files have by name, "+
		"or replace skipHeader by skipLines to read by position", formatNames(names), formatNames(l.firstHeader))
}

// findName returns the one field of this name, or -1 and an error.
func (l *fileLayout) findName(names []string, name string) (int, error) {
	same := func(other string) bool { return other == name }
	if !slices.Contains(names, name) && !l.csv.exactNames {
		same = func(other string) bool { return strings.EqualFold(other, name) }
	}
	switch at := slices.IndexFunc(names, same); {
	case at < 0:
		return -1, fmt.Errorf("the header has no column %q; it has %s", name, formatNames(names))
	case slices.ContainsFunc(names[at+1:], same):
		return -1, fmt.Errorf("the header has two columns named %q; read them by index", name)
	default:
		return at, nil
	}
}

func formatNames(names []string) string {
	const most = 20
	var quoted []string
	for _, name := range names[:min(most, len(names))] {
		quoted = append(quoted, fmt.Sprintf("%.64q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
