package text

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"lakefeed/formats/convert"
	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/json/jsonscan"
)

// A value such as 01/02/2024 or 7,25 is read by what the rest of its column proves. The first such value in a file
// starts a survey, which reads the file a second time. Files without one are read once.

// spellings has an entry for each column.
type spellings []convert.Spelling

func (l *layout) newSpellings() spellings { return make(spellings, len(l.options.Columns)) }

// doubtsPoint reports whether a file gives reason to think that the point in 1.234 could separate thousands.
func (l *layout) doubtsPoint(seen spellings) bool {
	hasComma := slices.ContainsFunc(seen, func(s convert.Spelling) bool { return s.Comma })
	hasPoint := slices.ContainsFunc(seen, func(s convert.Spelling) bool { return s.Point })
	// Spreadsheets use semicolons in the countries that have a decimal comma.
	return hasComma || l.foundDelimiter && l.dialect.Delimiter == ";" && !hasPoint
}

// setWary decides, from the first records, which columns must not take 1.234 at face value.
func (l *layout) setWary(seen spellings) {
	l.wary = make([]bool, len(seen))
	hasDoubt := l.doubtsPoint(seen)
	for i, c := range l.options.Columns {
		isUnproven := l.options.DecimalMark == 0 && hasDoubt && !seen[i].Point
		l.wary[i] = c.Constant == nil && (isUnproven || l.options.DecimalMark == ',')
	}
}

// conclude completes what a whole file shows.
func (l *layout) conclude(seen spellings) error {
	if l.options.DecimalMark != 0 || !l.doubtsPoint(seen) {
		return nil
	}
	for i := range seen {
		s := &seen[i]
		s.PointInDoubt = true
		if s.HasUnclearPoint && !s.Point && !l.wary[i] {
			return inEntry(l.entry, inColumn(l.schema.Fields[i].Name, errors.New(
				`it has numbers like 1.234, and the file has decimal commas further down; `+
					`set decimalMark to "." or ","`)))
		}
	}
	return nil
}

// surveySpellings returns the spellings of each entry in a file.
func (d *Decoder) surveySpellings(reopen func() io.ReadCloser) (_ map[string]spellings, err error) {
	input := reopen()
	defer func() { err = errors.Join(err, input.Close()) }()
	seen, layouts := map[string]spellings{}, []*layout{}
	var parser jsonscan.Parser
	err = d.eachBlock(input, func(b *Block) error {
		l := b.layout
		if seen[l.entry] == nil {
			seen[l.entry] = l.newSpellings()
			layouts = append(layouts, l)
		}
		if l.format.isJSON() {
			b.eachValue(&parser, func(record jsonscan.Value) { l.observeMembers(seen[l.entry], record) })
			return nil
		}
		s := csvscan.NewScanner(l.dialect)
		for at := 0; at < len(*b.buffer); {
			at = s.Scan(*b.buffer, at)
			if s.Status == csvscan.Whole {
				observeFields(l, seen[l.entry], s.Fields)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, l := range layouts {
		if err := l.conclude(seen[l.entry]); err != nil {
			return nil, err
		}
	}
	return seen, nil
}

func observeFields[T string | []byte](l *layout, seen spellings, fields []T) {
	// In a record that is too wide, the values have moved and prove nothing.
	if l.most > 0 && slices.ContainsFunc(fields[min(l.most, len(fields)):], func(f T) bool { return len(f) > 0 }) {
		return
	}
	for i, at := range l.fields {
		if at != absent && at < len(fields) && convert.HasSpelling(l.options.Columns[i].Type.Kind) {
			l.observe(seen, i, []byte(fields[at]))
		}
	}
}

// observeMembers takes in a record's strings. JSON's own numbers have one spelling.
func (l *layout) observeMembers(seen spellings, record jsonscan.Value) {
	if record.Kind() != jsonscan.Object {
		return
	}
	for member := range record.Children() {
		if member.Kind() != jsonscan.String {
			continue
		}
		for i, c := range l.options.Columns {
			if convert.HasSpelling(c.Type.Kind) && c.byName() && l.matches(c.Name, member.Name()) {
				l.observe(seen, i, member.Bytes())
			}
		}
	}
}

func (l *layout) observe(seen spellings, column int, text []byte) {
	if null := l.options.NullFormat; null == nil || string(text) != *null {
		seen[column].Observe(l.options.Columns[column].Type.Kind, text)
	}
}

// spelling returns what a column proves. If the survey fails, so does the block.
func (w *worker) spelling(column int) convert.Spelling {
	entries, err := w.survey()
	if err != nil {
		w.failure = fmt.Errorf("checking how dates and numbers are spelt: %w", err)
	}
	if seen := entries[w.entry]; seen != nil {
		return seen[column]
	}
	return convert.Spelling{}
}
