package textfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/formats/csvscan"
)

// sampleRecords are enough to tell a pattern from a stray row.
const sampleRecords = 50

// record is one of a file's first records.
type record struct {
	fields []string
	raw    []byte
	line   int64
	end    int // in the stream's text
}

// used counts the fields up to the last that is not empty.
func (r record) used() int {
	n := len(r.fields)
	for n > 0 && r.fields[n-1] == "" {
		n--
	}
	return n
}

// separatorLine is the first line by which Excel is told a file's delimiter.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([^"\\\r\n])"?[,;\t]*(\r?\n|\r)`)

// startDelimited reads the header of CSV or text, and finds each column's field.
func (r *Reader) startDelimited(l *layout) error {
	d := r.decoder
	head, _, err := r.stream.window(256)
	if err != nil {
		return err
	}
	if m := separatorLine.FindSubmatch(head); m != nil && string(m[1]) != l.dialect.LineEnd && m[1][0] != l.dialect.Quote {
		l.dialect.Delimiter = string(m[1])
		r.stream.skip(len(m[0]))
	}
	r.scanner = csvscan.NewScanner(l.dialect)
	hasHeader := d.options.SkipHeader || slices.ContainsFunc(d.options.Columns, Column.byName)
	var sample []record
	for {
		if head, _, err = r.peekHead(nil); err != nil || len(head) == 0 {
			return err
		}
		if sample = r.sample(r.scanner, head); len(sample) > 0 {
			break
		}
		r.stream.skip(len(head))
	}
	if err := r.checkDelimiter(head, sample); err != nil {
		return err
	}
	var names []string
	if hasHeader {
		if err := r.checkHeader(sample); err != nil {
			return err
		}
		for _, name := range sample[0].fields {
			names = append(names, strings.TrimSpace(name))
		}
		l.most, l.header = len(names), bytes.Clone(sample[0].raw)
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
	return nil
}

// sample returns the first records that are neither comments nor skipped as empty.
func (r *Reader) sample(s *csvscan.Scanner, head []byte) (sample []record) {
	line := r.stream.line
	for at := 0; at < len(head) && len(sample) < sampleRecords; {
		next := s.Scan(head, at)
		if s.Status != csvscan.Comment && !r.decoder.isSkipped(s) {
			fields := make([]string, len(s.Fields))
			for i, field := range s.Fields {
				fields[i] = string(field)
			}
			sample = append(sample, record{fields, s.Raw, line, next})
		}
		line += int64(bytes.Count(head[at:next], r.stream.lineEnd))
		at = next
	}
	return sample
}

var usualDelimiters = []string{",", ";", "\t", "|", "\x01"}

// checkDelimiter refuses a file that its delimiter does not split, but another does.
func (r *Reader) checkDelimiter(head []byte, sample []record) error {
	d, dialect := r.decoder, r.scanner.Dialect
	needsMore := slices.ContainsFunc(d.options.Columns, func(c Column) bool { return c.Constant == nil && c.Index > 0 })
	// Text read as one field, or with a delimiter picked never to occur, means whole lines.
	wholeLines := !slices.Contains(usualDelimiters[:4], dialect.Delimiter) || d.options.Format == Text && !d.all
	if len(sample[0].fields) > 1 || wholeLines && !needsMore {
		return nil
	}
	for _, dialect.Delimiter = range usualDelimiters {
		if dialect.Delimiter == dialect.LineEnd {
			continue
		}
		other := r.sample(csvscan.NewScanner(dialect), head)
		alike := 0
		for _, record := range other {
			if len(record.fields) == len(other[0].fields) {
				alike++
			}
		}
		if alike*2 > len(other) && len(other[0].fields) > 1 {
			return atLine(sample[0].line, fmt.Errorf("the fields are separated by %q, not %q; set fieldDelimiter, or read whole lines with fileFormat text and index 0", dialect.Delimiter, r.scanner.Delimiter))
		}
	}
	return nil
}

// checkHeader refuses a header that has swallowed rows, or is really a title:
// the true header would then be read as a row.
func (r *Reader) checkHeader(sample []record) error {
	first := sample[0]
	if r.scanner.Scan(append(bytes.Clone(first.raw), r.stream.lineEnd...), 0); r.scanner.Status != csvscan.Whole {
		return atLine(first.line, fmt.Errorf("the header is broken: %s", statusReasons[r.scanner.Status]))
	}
	isWide := func(r record) bool { return r.used() > 1 }
	header := slices.IndexFunc(sample, isWide)
	if header < 1 || first.used() == 0 {
		return nil
	}
	below := sample[header:]
	if wide := len(slices.DeleteFunc(slices.Clone(below), func(r record) bool { return !isWide(r) })); header > 10 || wide*2 <= len(below) || wide < 2 && header > 1 {
		return nil
	}
	return atLine(first.line, fmt.Errorf("%.64q looks like a title, not a header; if the header is line %d, set skipLines to %d", first.fields[0], below[0].line, below[0].line-1))
}

func (l *layout) findFields(names []string) error {
	l.fields = make([]int, len(l.options.Columns))
	for i, c := range l.options.Columns {
		if l.fields[i] = c.Index; c.byName() {
			var err error
			if l.fields[i], err = l.findName(names, c.Name); err != nil {
				return err
			}
		}
		if c.Constant == nil && !l.all {
			l.fewest = max(l.fewest, l.fields[i]+1)
		}
	}
	if !l.all {
		if l.header != nil {
			l.most = max(l.most, l.fewest)
		}
		return nil
	}
	l.most = len(l.fields)
	if l.header == nil {
		return nil
	}
	if (record{fields: names}).used() > l.most {
		return fmt.Errorf("the header has %d columns, but the first file's has %d; list the columns to read", len(names), l.most)
	}
	return l.followNames(names)
}

// followNames matches a later file's columns to the first file's by name, where
// any has moved. Taking them by position would put values in the wrong column.
func (l *layout) followNames(names []string) error {
	moved, found := "", make([]int, len(l.fields))
	for i, c := range l.options.Columns {
		if found[i] = i; i < len(names) && strings.EqualFold(names[i], c.Name) || c.Name == "" {
			continue
		}
		if found[i], _ = l.findName(names, c.Name); found[i] >= 0 {
			moved = c.Name
		}
	}
	switch {
	case moved == "":
	case slices.Contains(found, -1) || len(slices.Compact(slices.Sorted(slices.Values(found)))) < len(found):
		return fmt.Errorf("the header differs from the first file's, and %q has moved; list the columns to read by name", moved)
	default:
		l.fields = found
	}
	return nil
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
