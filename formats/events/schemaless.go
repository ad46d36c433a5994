package events

import (
	"bytes"
	"fmt"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// This file reads the encoded values of Debezium events that come without a schema. A decimal is then its unscaled
// value as base64 text, and the event gives neither its scale nor a sign that it is a decimal.

// scaledDecimal is the shape of a decimal whose scale varies, and so comes with each value.
var scaledDecimal = &envelopes.Shape{
	Wire:    envelopes.ScaledDecimal,
	Members: []envelopes.Member{{Name: "value", Shape: &envelopes.Shape{Wire: envelopes.Base64}}},
}

func isScaledDecimal(v jsonscan.Value) bool {
	if len(v) != 3 || v.Get("scale").Kind() != jsonscan.Integer || v.Get("value").Kind() != jsonscan.String {
		return false
	}
	return isMinimal(decodeBase64(v.Get("value").Bytes()))
}

// isSchemaless reports whether the present event is Debezium's, in its envelope or unwrapped, without a schema.
func (d *Decoder) isSchemaless() bool {
	return d.event.Shape == nil && (d.event.Unwrapped || d.config.Format == "debezium")
}

// columnName is a column of one table.
type columnName struct{ table, path string }

// sampleOf returns what this decoder has seen of a column's text.
func (d *Decoder) sampleOf(s *slot) *textSample {
	name := columnName{d.last.target.table.Name, s.path}
	sample := d.survey.texts[name]
	if sample == nil {
		if d.survey.texts == nil {
			d.survey.texts = map[columnName]*textSample{}
		}
		sample = &textSample{}
		d.survey.texts[name] = sample
	}
	return sample
}

// addAhead adds the values that the records ahead have for a column.
func (d *Decoder) addAhead(sample *textSample, s *slot) {
	if g := d.ahead(s); g != nil {
		sample.merge(&g.texts)
	}
}

// checkUntyped halts the table if an undeclared string column seems to get encoded values.
// Once the column is known to hold ordinary text, its values take the direct path.
func (d *Decoder) checkUntyped(s *slot, kind jsonscan.Kind, text []byte) error {
	if !d.isSchemaless() || s.isScaledValue() {
		s.direct = jsonscan.String
		return nil
	}
	sample := d.sampleOf(s)
	if kind == jsonscan.Integer {
		return d.checkCount(s, sample)
	}
	if kind != jsonscan.String {
		return nil
	}
	if sample.see(text) {
		d.addAhead(sample, s)
	}
	if isNew := d.isNewColumn(s); sample.suggestsDecimals(isNew) {
		return encodedDecimals(s, isNew)
	}
	if sample.notBase64 || sample.isFull() {
		s.direct = jsonscan.String
	}
	return nil
}

// isNewColumn reports whether the present record is making the slot's column.
func (d *Decoder) isNewColumn(s *slot) bool {
	stored := d.last.target.table.Schema
	return stored == nil || fieldWithID(stored.Fields, s.field.ID) == nil
}

// checkCount refuses an integer for a string column that gets no text. A backfill makes such a column for a time,
// which Debezium sends as a number.
func (d *Decoder) checkCount(s *slot, sample *textSample) error {
	if d.isNewColumn(s) {
		sample.notBase64 = true // the records ahead have made it a string
	}
	if sample.isEmpty() {
		d.addAhead(sample, s)
	}
	if !sample.isEmpty() {
		return nil
	}
	return incompatible("column %s is a string, and the source sends integers with no schema to say what they count. "+
		"For a time in microseconds, set %s; to store their digits, set %s",
		s.path, s.setting("timespan(us)"), s.setting("string"))
}

// isScaledValue reports whether a slot is the value in a struct that also keeps its scale.
func (s *slot) isScaledValue() bool {
	return s.parent != nil && s.field.Name == "value" && s.parent.members.slotNamed("scale") != nil
}

func encodedDecimals(s *slot, isNew bool) error {
	message := fmt.Sprintf("column %s seems to hold decimals, which Debezium sends as base64 text, "+
		"and without a schema nothing gives their scale. "+
		"Set %s with the source's own precision and scale, or set %s if the column is text",
		s.path, s.setting("decimal(10,2)"), s.setting("string"))
	if !isNew && s.field.Type.Kind == rows.String {
		message += ". The table has the column as a string, so for a decimal also remove the table to build it again"
	}
	return incompatible("%s", message)
}

// decimalText respells the text for a decimal column as a number, if it is base64.
func (d *Decoder) decimalText(s *slot, v jsonscan.Value) (jsonscan.Value, error) {
	var encoding Encoding
	if s.declared != nil {
		encoding = s.declared.Encoding
	}
	if encoding == "" {
		var err error
		if encoding, err = d.findEncoding(s, d.scratch.content(&v[0])); err != nil {
			return nil, err
		}
	}
	switch {
	case encoding != Base64:
		return v, nil
	case s.declared == nil:
		// The column's scale need not be the source's.
		return nil, incompatible("column %s gets decimals as base64 text, "+
			"and without a schema nothing gives their scale. If the source's scale is %d, set %s",
			s.path, s.field.Type.Scale, s.setting(s.field.Type.String()))
	}
	return d.scratch.decimal(v, envelopes.Base64Decimal, s.field.Type.Scale)
}

// findEncoding returns the encoding of text for a decimal column whose type does not give one.
func (d *Decoder) findEncoding(s *slot, text []byte) (Encoding, error) {
	if d.isSchemaless() {
		return d.detectEncoding(s, text)
	}
	if d.event.Op == envelopes.Tombstone {
		// A tombstone does not show that its topic is Debezium's, as the rows before it did.
		return d.sampleOf(s).encoding, nil
	}
	if bytes.HasSuffix(text, []byte("=")) && decodeBase64(text) != nil {
		return "", fmt.Errorf("if it is Kafka Connect's base64, %s reads it", s.encodedSetting(Base64))
	}
	return Digits, nil
}

// encodedSetting spells the configuration that gives a decimal column an encoding.
func (s *slot) encodedSetting(encoding Encoding) string {
	t := s.field.Type
	return s.setting(fmt.Sprintf("decimal(%d,%d,%s)", t.Precision, t.Scale, encoding))
}

// detectEncoding tells base64 from digits. Text such as "1234" is both, and the column's other values decide it.
func (d *Decoder) detectEncoding(s *slot, text []byte) (Encoding, error) {
	sample := d.sampleOf(s)
	number, isNumber := scalars.ParseNumber(text)
	_, isSpecial := scalars.NonFinite(text)
	switch {
	case isSpecial:
		return Digits, nil
	case !isNumber && sample.encoding == Digits && !bytes.HasSuffix(text, []byte("=")):
		return Digits, nil // a word among numbers is a misfit, even if it has four letters
	case !isNumber:
		if decodeBase64(text) != nil {
			sample.encoding = Base64
		}
		return Base64, nil
	}
	unscaled := decodeBase64(text)
	if !isMinimal(unscaled) {
		sample.encoding = Digits
		return Digits, nil
	}
	if sample.encoding == "" {
		sample.see(text)
		d.addAhead(sample, s)
	}
	if sample.encoding != "" {
		return sample.encoding, nil
	}

	t := s.field.Type
	decoded := scalars.AppendDecimal(nil, unscaled, t.Scale)
	decodedNumber, _ := scalars.ParseNumber(decoded)
	_, fitsDecoded := decodedNumber.Decimal(t.Precision, t.Scale)
	_, fitsAsDigits := number.Decimal(t.Precision, t.Scale)
	// Debezium writes digits with no plus, leading zero or exponent.
	isUsualNumber := text[0] != '+' && text[0] != '0' && scalars.IsInteger(text)
	switch {
	case !fitsDecoded, len(sample.values) >= numbersToDecide:
		return Digits, nil
	case !fitsAsDigits, !isUsualNumber:
		return Base64, nil
	}
	return "", incompatible("column %s: %q is that number, or base64 for %s, and no other record at hand says which. "+
		"With Debezium's decimal.handling.mode=string, set %s, and else set %s",
		s.path, text, decoded, s.encodedSetting(Digits), s.encodedSetting(Base64))
}
