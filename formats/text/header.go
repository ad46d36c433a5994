package text

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/internal/csvscan"
)

// absent is the field of a column that a file lacks.
const absent = -1

func (d *Decoder) hasHeader() bool { return d.options.SkipHeader || d.needsNames() }

// startDelimited reads the header of CSV or text, and finds each column's field.
func (r *Reader) startDelimited(l *layout) error {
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
		sample, l.hasTitle = sample[at:], at > 0
		if err := r.checkQuotes(sample[0]); err != nil {
			return err
		}
		names, l.header, l.headerLine = sample[0].names(), bytes.Clone(sample[0].raw), sample[0].line
		r.stream.skip(sample[0].end)
	} else {
		for _, record := range sample {
			names = append(names, make([]string, max(0, len(record.fields)-len(names)))...)
		}
	}
	l.Decoder = d.settle(names)
	if err := l.findFields(names); err != nil {
		return atLine(sample[0].line, err)
	}
	seen := l.newSpellings()
	for _, record := range sample {
		observeFields(l, seen, record.fields)
	}
	l.setWary(seen)
	r.escapes.active = d.syntax.findEscapes && !l.dialect.Backslash
	return nil
}

// sampleTable settles the dialect, and returns the first records. An empty file has none.
func (r *Reader) sampleTable(l *layout) ([]record, error) {
	isGiven, err := r.readSeparatorLine(l)
	if err != nil {
		return nil, err
	}
	usual := l.dialect
	for {
		l.dialect, err = r.findDialect(usual, isGiven || r.decoder.syntax.delimiterGiven)
		if err != nil {
			return nil, err
		}
		l.foundDelimiter = l.dialect.Delimiter != r.decoder.syntax.Delimiter
		r.scanner = csvscan.NewScanner(l.dialect)
		head, _, err := r.peekHead(nil)
		if err != nil || len(head) == 0 {
			return nil, err
		}
		if sample := r.sample(r.scanner, head, true); len(sample) > 0 {
			return sample, nil
		}
		r.stream.skip(len(head))
	}
}

// checkQuotes refuses a header that has swallowed rows.
func (r *Reader) checkQuotes(header record) error {
	r.scanner.Scan(append(bytes.Clone(header.raw), r.stream.lineEnd...), 0)
	if r.scanner.Status != csvscan.Whole {
		return atLine(header.line, fmt.Errorf("the header is broken: %s", statusReasons[r.scanner.Status]))
	}
	return nil
}

// findFields places the columns among the names of a file's fields, which are empty without a header.
func (l *layout) findFields(names []string) error {
	l.fields = make([]int, len(l.options.Columns))
	for i, c := range l.options.Columns {
		var err error
		switch {
		case c.Constant != nil:
			l.fields[i] = absent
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
	l.named = used(names)
	if l.all {
		l.most = max(needed, l.named)
		return l.checkAllRead(names)
	}
	l.fewest = needed
	if l.header != nil {
		l.most = max(needed, len(names))
	}
	return nil
}

// followIndex returns the field that has the name which the first file's header has at this index. Taking the field by
// its position would put values in the wrong column.
func (l *layout) followIndex(names []string, index int) (int, error) {
	nameAt := func(header []string) string {
		if index < len(header) {
			return header[index]
		}
		return ""
	}
	name := nameAt(l.firstHeader)
	if l.all && l.header != nil && name == "" && index >= len(names) {
		return absent, nil
	}
	if name == nameAt(names) {
		return index, nil
	}
	isName := func(other string) bool { return name != "" && l.matches(name, other) }
	isMissing := !slices.ContainsFunc(names, isName)
	switch {
	case isMissing && l.all:
		return absent, nil
	case isMissing, count(l.firstHeader, isName) > 1:
		return 0, l.headerDiffers(names)
	}
	return l.findName(names, name)
}

// checkAllRead refuses a later file with a column that the first file lacks.
func (l *layout) checkAllRead(names []string) error {
	isRead := make([]bool, l.most)
	for _, field := range l.fields {
		if field != absent {
			isRead[field] = true
		}
	}
	if slices.Contains(isRead, false) {
		return l.headerDiffers(names)
	}
	return nil
}

func (l *layout) headerDiffers(names []string) error {
	return fmt.Errorf("the header has %s, but the first file's has %s; list the columns that all files have by name, "+
		"or replace skipHeader by skipLines to read by position", listed(names), listed(l.firstHeader))
}

// findName returns the one field of this name, or -1 and an error.
func (l *layout) findName(names []string, name string) (int, error) {
	same := func(other string) bool { return other == name }
	if !slices.Contains(names, name) && !l.syntax.exactNames {
		same = func(other string) bool { return strings.EqualFold(other, name) }
	}
	switch at := slices.IndexFunc(names, same); {
	case at < 0:
		return -1, fmt.Errorf("the header has no column %q; it has %s", name, listed(names))
	case slices.ContainsFunc(names[at+1:], same):
		return -1, fmt.Errorf("the header has two columns named %q; read them by index", name)
	default:
		return at, nil
	}
}

func listed(names []string) string {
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
