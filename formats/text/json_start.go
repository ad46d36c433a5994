package text

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/formats/json/jsonscan"
)

var (
	// multiLineStart starts a JSON document of several lines, and objectArrayStart one that may be a single line.
	multiLineStart   = regexp.MustCompile(`^\s*[\[{][ \t]*[\r\n]`)
	objectArrayStart = regexp.MustCompile(`^\s*\[\s*\{`)
)

// startJSON examines the first records of JSON or JSONL: whether JSONL is really JSON, how it writes numbers, and
// whether it has any of the job's keys.
func (r *Reader) startJSON(l *fileLayout) error {
	d := r.decoder
	if r.format == JSONL {
		head, _, err := r.input.window(4 << 10)
		if err != nil {
			return err
		}
		if multiLineStart.Match(head) || ((d.allColumns || d.needsNames()) && objectArrayStart.Match(head)) {
			r.format, l.format = JSON, JSON
		}
	}
	records, err := r.firstRecords()
	if err != nil || len(records) == 0 {
		return err
	}
	l.Decoder = d.withSchema(nil)
	var parser jsonscan.Parser
	seen := l.newEvidence()
	hasKey := !d.needsNames()
	for i, s := range records {
		record, _, _ := parseRecord(&parser, r.input.text[s.start:s.end])
		if record.Kind() != jsonscan.Object {
			continue
		}
		if i < sampleRecords && !d.allColumns {
			l.observeMembers(seen, record)
		}
		hasKey = hasKey || l.hasKey(record)
		if hasKey && i >= sampleRecords {
			break
		}
		if !hasKey && r.missingKeys == nil && record.Len() > 0 {
			r.missingKeys = r.input.errorAt(s.start, l.missingKeysError(record))
		}
	}
	l.markAmbiguousPoints(seen)
	if hasKey {
		r.missingKeys = nil
	}
	// The head's last record is the file's if nothing but closing brackets follows it.
	rest := r.input.text[records[len(records)-1].end:]
	if r.input.ended && len(bytes.Trim(rest, jsonSpace+"]")) == 0 {
		return r.missingKeys
	}
	return nil
}

func (d *Decoder) missingKeysError(record jsonscan.Value) error {
	var names []string
	for member := range record.Children() {
		names = append(names, member.Name())
	}
	wanted := d.options.Columns[slices.IndexFunc(d.options.Columns, Column.byName)]
	return fmt.Errorf("no record has the key %q, nor any other column's; this one's keys are %s",
		wanted.Name, formatNames(names))
}

// needsNames reports whether the job lists columns by name.
func (d *Decoder) needsNames() bool {
	return !d.allColumns && slices.ContainsFunc(d.options.Columns, Column.byName)
}

// hasKey reports whether an object has the key of any column.
func (d *Decoder) hasKey(record jsonscan.Value) bool {
	for member := range record.Children() {
		isColumn := func(c Column) bool { return c.byName() && d.matches(c.Name, member.Name()) }
		if slices.ContainsFunc(d.options.Columns, isColumn) {
			return true
		}
	}
	return false
}

// lookForKeys clears missingKeys if a record in the block has the key of any column.
func (r *Reader) lookForKeys(b *Block) {
	if r.missingKeys == nil {
		return
	}
	b.eachJSONRecord(new(jsonscan.Parser), func(record jsonscan.Value) {
		if record.Kind() == jsonscan.Object && r.decoder.hasKey(record) {
			r.missingKeys = nil
		}
	})
}

// matches reports whether a column's name is that of a key or of a header's field.
func (d *Decoder) matches(column, key string) bool {
	return column == key || (!d.csv.exactNames && strings.EqualFold(column, key))
}

// firstRecords returns where the first records lie in the input's text. It consumes only text that has no records.
func (r *Reader) firstRecords() ([]span, error) {
	for {
		splitter := r.splitter
		head, spans, err := r.peekHead(&splitter)
		if err != nil || len(head) == 0 {
			return nil, err
		}
		if r.format == JSONL {
			eachLine(head, r.input.lineEnd, func(start int, line []byte, next int) int {
				spans = append(spans, span{start, start + len(line)})
				return next
			})
		}
		if len(spans) > 0 {
			return spans, nil
		}
		r.splitter = splitter
		r.input.skip(len(head))
	}
}

func isComment(line []byte) bool {
	return bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte(codeFence))
}

// eachLine visits the lines that are neither blank nor comments, without the space around them. A visit is told
// where the next line starts, and returns where to go on.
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
		if first < end && (line[first] == '{' || !isComment(line[first:])) {
			next = visit(start+first, line[first:end], next)
		}
		start = next
	}
}
