package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/csvscan"
	"lakefeed/formats/jsonscan"
)

// startJSON learns the keys from the first records, and refuses a file in which
// the columns would all be null.
func (r *Reader) startJSON(l *layout) error {
	d := r.decoder
	records, err := r.firstRecords()
	if err != nil || len(records) == 0 {
		return err
	}
	var parser jsonscan.Parser
	var names []string
	seen := map[string]bool{}
	for i, s := range records {
		raw := r.stream.text[s.start:s.end]
		value, err := parser.Parse(raw)
		if i == 0 && d.options.Format == JSONL {
			if err := d.checkFirstLine(raw, value, err); err != nil {
				return r.stream.errorAt(s.start, err)
			}
		}
		if value.Kind() != jsonscan.Object {
			continue
		}
		for member := range value.Children() {
			if !seen[member.Name()] && len(names) < csvscan.MaxFields {
				seen[member.Name()], names = true, append(names, member.Name())
			}
		}
	}
	if d.all && d.schema == nil && len(names) == 0 {
		return r.stream.errorAt(records[0].start, errors.New("the first records are not JSON objects with keys; read whole records with index 0"))
	}
	wanted := slices.DeleteFunc(slices.Clone(d.options.Columns), func(c Column) bool { return !c.byName() })
	isWanted := func(name string) bool {
		return slices.ContainsFunc(wanted, func(c Column) bool { return d.matches(c.Name, name) })
	}
	if !d.all && len(wanted) > 0 && len(names) > 0 && !slices.ContainsFunc(names, isWanted) {
		return r.stream.errorAt(records[0].start, fmt.Errorf("the first records have no key %q, nor any other column's; their keys are %s", wanted[0].Name, listed(names)))
	}
	l.Decoder = d.settle(names)
	return nil
}

func (d *Decoder) matches(column, key string) bool {
	return column == key || !d.syntax.exactNames && strings.EqualFold(column, key)
}

// firstRecords returns where records lie in the stream's text, skipping only what has none.
func (r *Reader) firstRecords() ([]span, error) {
	for {
		array := r.array
		head, spans, err := r.peekHead(&array)
		if err != nil || len(head) == 0 {
			return nil, err
		}
		if r.decoder.options.Format == JSONL {
			eachLine(head, r.stream.lineEnd, func(start int, line []byte, next int) int {
				spans = append(spans, span{start, start + len(line)})
				return next
			})
		}
		if len(spans) > 0 {
			return spans, nil
		}
		r.array = array
		r.stream.skip(len(head))
	}
}

// checkFirstLine refuses a JSON document, which would be dirty line by line.
func (d *Decoder) checkFirstLine(line []byte, value jsonscan.Value, invalid error) error {
	isArray := line[0] == '[' && (invalid != nil || len(value) > 1 && value[1].Kind == jsonscan.Object &&
		(d.all || slices.ContainsFunc(d.options.Columns, Column.byName)))
	if isArray || string(line) == "{" {
		return errors.New("the file holds an array or records of several lines; set fileFormat to json")
	}
	return nil
}

// eachLine visits the lines that are not blank, without the space around them. A visit is told where
// the next line starts, and returns where to go on.
func eachLine(text, lineEnd []byte, visit func(start int, line []byte, next int) int) {
	for start := 0; start < len(text); {
		line, _, _ := bytes.Cut(text[start:], lineEnd)
		first, end := 0, len(line)
		for first < end && line[first] <= ' ' && line[first] != 0 {
			first++
		}
		for first < end && line[end-1] <= ' ' && line[end-1] != 0 {
			end--
		}
		next := start + len(line) + len(lineEnd)
		if first < end {
			next = visit(start+first, line[first:end], next)
		}
		start = next
	}
}
