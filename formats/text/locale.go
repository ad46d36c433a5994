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

// This file gathers the evidence on how a file writes dates and numbers. A value such as 01/02/2024 or 7,25 is read by
// what the rest of its column proves. The first such value makes the Decoder scan the whole file a second time.
// A file without one is read once.

// columnEvidence has an entry for each column.
type columnEvidence []convert.LocaleEvidence

func (l *fileLayout) newEvidence() columnEvidence {
	return make(columnEvidence, len(l.options.Columns))
}

// suggestsDecimalComma reports whether a file gives reason to think that the point in 1.234 could separate thousands.
func (l *fileLayout) suggestsDecimalComma(seen columnEvidence) bool {
	hasComma := slices.ContainsFunc(seen, func(s convert.LocaleEvidence) bool { return s.Comma })
	hasPoint := slices.ContainsFunc(seen, func(s convert.LocaleEvidence) bool { return s.Point })
	// Spreadsheets use semicolons in the countries that have a decimal comma.
	return hasComma || (l.foundDelimiter && l.dialect.Delimiter == ";" && !hasPoint)
}

// markAmbiguousPoints decides, from the first records, which columns must not take 1.234 at face value.
func (l *fileLayout) markAmbiguousPoints(seen columnEvidence) {
	l.pointIsAmbiguous = make([]bool, len(seen))
	hasDoubt := l.suggestsDecimalComma(seen)
	for i, c := range l.options.Columns {
		isUnproven := l.options.DecimalMark == 0 && hasDoubt && !seen[i].Point
		l.pointIsAmbiguous[i] = c.Constant == nil && (isUnproven || l.options.DecimalMark == ',')
	}
}

// finishEvidence sets PointInDoubt in seen if the whole file suggests decimal commas. It fails if they turned up only
// after the first records, because blocks may then have read 1.234 with a decimal point already.
func (l *fileLayout) finishEvidence(seen columnEvidence) error {
	if l.options.DecimalMark != 0 || !l.suggestsDecimalComma(seen) {
		return nil
	}
	for i := range seen {
		s := &seen[i]
		s.PointInDoubt = true
		if s.HasUnclearPoint && !s.Point && !l.pointIsAmbiguous[i] {
			return inEntry(l.entry, inColumn(l.schema.Fields[i].Name, errors.New(
				`it has numbers like 1.234, and the file has decimal commas further down; `+
					`set decimalMark to "." or ","`)))
		}
	}
	return nil
}

// scanLocaleEvidence reads a file again, and returns the evidence for each of its entries.
func (d *Decoder) scanLocaleEvidence(reopen func() io.ReadCloser) (_ map[string]columnEvidence, err error) {
	input := reopen()
	defer func() { err = errors.Join(err, input.Close()) }()
	seen := map[string]columnEvidence{}
	var layouts []*fileLayout
	var parser jsonscan.Parser
	err = d.eachBlock(input, func(b *Block) error {
		l := b.layout
		if seen[l.entry] == nil {
			seen[l.entry] = l.newEvidence()
			layouts = append(layouts, l)
		}
		if l.format.isJSON() {
			b.eachJSONRecord(&parser, func(record jsonscan.Value) { l.observeMembers(seen[l.entry], record) })
			return nil
		}
		s := csvscan.NewScanner(l.dialect)
		for at := 0; at < len(*b.buffer); {
			at = s.Scan(*b.buffer, at)
			if s.Status == csvscan.OK {
				observeFields(l, seen[l.entry], s.Fields)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, l := range layouts {
		if err := l.finishEvidence(seen[l.entry]); err != nil {
			return nil, err
		}
	}
	return seen, nil
}

func observeFields[T string | []byte](l *fileLayout, seen columnEvidence, fields []T) {
	// In a record that is too wide, the values have moved and prove nothing.
	hasText := func(field T) bool { return len(field) > 0 }
	if l.maxFields > 0 && slices.ContainsFunc(fields[min(l.maxFields, len(fields)):], hasText) {
		return
	}
	for i, at := range l.fields {
		if at != noField && at < len(fields) && convert.DependsOnLocale(l.options.Columns[i].Type.Kind) {
			l.observe(seen, i, []byte(fields[at]))
		}
	}
}

// observeMembers takes in a record's strings. JSON's own numbers do not depend on a locale.
func (l *fileLayout) observeMembers(seen columnEvidence, record jsonscan.Value) {
	if record.Kind() != jsonscan.Object {
		return
	}
	for member := range record.Children() {
		if member.Kind() != jsonscan.String {
			continue
		}
		for i, c := range l.options.Columns {
			if convert.DependsOnLocale(c.Type.Kind) && c.byName() && l.matches(c.Name, member.Name()) {
				l.observe(seen, i, member.Bytes())
			}
		}
	}
}

func (l *fileLayout) observe(seen columnEvidence, column int, text []byte) {
	if null := l.options.NullFormat; null == nil || string(text) != *null {
		seen[column].Observe(l.options.Columns[column].Type.Kind, text)
	}
}

// localeEvidence returns what a column proves. If the scan fails, so does the block.
func (w *blockParser) localeEvidence(column int) convert.LocaleEvidence {
	entries, err := w.scanLocale()
	if err != nil {
		w.localeErr = fmt.Errorf("checking how dates and numbers are spelt: %w", err)
	}
	if seen := entries[w.entry]; seen != nil {
		return seen[column]
	}
	return convert.LocaleEvidence{}
}
