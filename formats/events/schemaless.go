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
// value as base64 text, and the event gives neither its scale nor a sign that it is a decimal. Storing that as a
// string would be silently wrong, so the table halts until the user declares the column's type.

// scaledDecimal is the shape of a decimal whose scale varies, and so comes with each value.
var scaledDecimal = &envelopes.Shape{
	Encoding: envelopes.ScaledDecimal,
	Members:  []envelopes.Member{{Name: "value", Shape: &envelopes.Shape{Encoding: envelopes.Base64}}},
}

func isScaledDecimal(v jsonscan.Value) bool {
	if len(v) != 3 || v.Get("scale").Kind() != jsonscan.Integer || v.Get("value").Kind() != jsonscan.String {
		return false
	}
	return isMinimalInteger(decodeBase64(v.Get("value").Bytes()))
}

// isSchemaless reports whether the current event is Debezium's, in its envelope or unwrapped, without a schema.
func (d *Decoder) isSchemaless() bool {
	return d.event.Shape == nil && (d.event.Unwrapped || d.config.Format == "debezium")
}

// columnName identifies a column across tables.
type columnName struct{ table, path string }

// sampleOf returns what this decoder has seen of a column's text.
func (d *Decoder) sampleOf(s *slot) *textSample {
	name := columnName{d.lastRoute.buffer.table.Name, s.path}
	sample := d.sampler.texts[name]
	if sample == nil {
		if d.sampler.texts == nil {
			d.sampler.texts = map[columnName]*textSample{}
		}
		sample = &textSample{}
		d.sampler.texts[name] = sample
	}
	return sample
}

// addUpcoming adds a column's values in the upcoming records to its sample.
func (d *Decoder) addUpcoming(sample *textSample, s *slot) {
	if stats := d.upcomingStats(s); stats != nil {
		sample.merge(&stats.texts)
	}
}

// checkUntyped returns an error that halts the table if an undeclared string column seems to get encoded values. Once
// the column is known to hold ordinary text, it sets s.passThrough, so that later strings skip the check.
func (d *Decoder) checkUntyped(s *slot, kind jsonscan.Kind, text []byte) error {
	if !d.isSchemaless() || s.isScaledValue() {
		s.passThrough = jsonscan.String
		return nil
	}
	sample := d.sampleOf(s)
	if kind == jsonscan.Integer {
		return d.checkIntegerForString(s, sample)
	}
	if kind != jsonscan.String {
		return nil
	}
	if sample.observe(text) {
		d.addUpcoming(sample, s)
	}
	if isNew := d.isNewColumn(s); sample.suggestsDecimals(isNew) {
		return encodedDecimalsError(s, isNew)
	}
	if sample.notBase64 || sample.isFull() {
		s.passThrough = jsonscan.String
	}
	return nil
}

// isNewColumn reports whether the current record is the one that creates the slot's column.
func (d *Decoder) isNewColumn(s *slot) bool {
	stored := d.lastRoute.buffer.table.Schema
	return stored == nil || fieldWithID(stored.Fields, s.field.ID) == nil
}

// checkIntegerForString refuses an integer for a string column that has had no text. A backfill makes such a column
// for a time of day, which Debezium sends as a number.
func (d *Decoder) checkIntegerForString(s *slot, sample *textSample) error {
	if d.isNewColumn(s) {
		sample.notBase64 = true // the column is a string because upcoming records have text
	}
	if sample.isEmpty() {
		d.addUpcoming(sample, s)
	}
	if !sample.isEmpty() {
		return nil
	}
	return incompatible("column %s is a string, and the source sends integers with no schema to say what they count. "+
		"For a time in microseconds, set %s; to store their digits, set %s",
		s.path, s.typeSetting("timespan(us)"), s.typeSetting("string"))
}

// isScaledValue reports whether a slot is the member "value" of a struct that also has a member "scale".
func (s *slot) isScaledValue() bool {
	return s.parent != nil && s.field.Name == "value" && s.parent.members.slotNamed("scale") != nil
}

func encodedDecimalsError(s *slot, isNew bool) error {
	message := fmt.Sprintf("column %s seems to hold decimals, which Debezium sends as base64 text, "+
		"and without a schema nothing gives their scale. "+
		"Set %s with the source's own precision and scale, or set %s if the column is text",
		s.path, s.typeSetting("decimal(10,2)"), s.typeSetting("string"))
	if !isNew && s.field.Type.Kind == rows.String {
		message += ". The table has the column as a string, so for a decimal also remove the table to build it again"
	}
	return incompatible("%s", message)
}

// decimalText turns a decimal column's text into a number, if it is base64. Digits are returned as they are.
func (d *Decoder) decimalText(s *slot, v jsonscan.Value) (jsonscan.Value, error) {
	var encoding Encoding
	if s.declared != nil {
		encoding = s.declared.Encoding
	}
	if encoding == "" {
		var err error
		encoding, err = d.findEncoding(s, d.scratch.content(&v[0]))
		if err != nil {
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
			s.path, s.field.Type.Scale, s.typeSetting(s.field.Type.String()))
	}
	return d.scratch.decodeDecimal(v, envelopes.Base64Decimal, s.field.Type.Scale)
}

// findEncoding returns the encoding of text for a decimal column whose declaration gives none. Only Debezium's events
// without a schema need detectEncoding. A tombstone takes the encoding found so far, and other text is digits.
func (d *Decoder) findEncoding(s *slot, text []byte) (Encoding, error) {
	if d.isSchemaless() {
		return d.detectEncoding(s, text)
	}
	if d.event.Op == envelopes.Tombstone {
		// A tombstone does not show whether its topic is Debezium's, so use what the rows before it showed.
		return d.sampleOf(s).encoding, nil
	}
	if bytes.HasSuffix(text, []byte("=")) && decodeBase64(text) != nil {
		return "", fmt.Errorf("if it is Kafka Connect's base64, %s reads it", s.encodedSetting(Base64))
	}
	return Digits, nil
}

// encodedSetting returns, for a message, the configuration that gives a decimal column an encoding.
func (s *slot) encodedSetting(encoding Encoding) string {
	t := s.field.Type
	return s.typeSetting(fmt.Sprintf("decimal(%d,%d,%s)", t.Precision, t.Scale, encoding))
}

// detectEncoding tells base64 from digits. Text such as "1234" is both, and the column's other values decide it.
func (d *Decoder) detectEncoding(s *slot, text []byte) (Encoding, error) {
	sample := d.sampleOf(s)
	_, isNumber := scalars.ParseNumber(text)
	_, isSpecial := scalars.ParseNonFinite(text)
	switch {
	case isSpecial:
		return Digits, nil
	case !isNumber && sample.encoding == Digits && !bytes.HasSuffix(text, []byte("=")):
		return Digits, nil // a word among numbers is a bad value, even if it happens to be valid base64
	case !isNumber:
		if decodeBase64(text) != nil {
			sample.encoding = Base64
		}
		return Base64, nil
	}
	if !isMinimalInteger(decodeBase64(text)) {
		sample.encoding = Digits
		return Digits, nil
	}
	if sample.encoding == "" {
		sample.observe(text)
		d.addUpcoming(sample, s)
	}
	if sample.encoding != "" {
		return sample.encoding, nil
	}
	return encodingThatFits(s, text, len(sample.distinct))
}

// encodingThatFits decides by the column's type, where all of the distinct values so far are both digits and base64.
func encodingThatFits(s *slot, text []byte, distinct int) (Encoding, error) {
	number, _ := scalars.ParseNumber(text)
	unscaled := decodeBase64(text)
	t := s.field.Type
	decoded := scalars.AppendDecimal(nil, unscaled, t.Scale)
	decodedNumber, _ := scalars.ParseNumber(decoded)
	_, fitsDecoded := decodedNumber.Decimal(t.Precision, t.Scale)
	_, fitsAsDigits := number.Decimal(t.Precision, t.Scale)
	// Debezium writes digits with no plus, leading zero or exponent.
	isUsualNumber := text[0] != '+' && text[0] != '0' && scalars.IsInteger(text)
	switch {
	case !fitsDecoded, distinct >= numbersToDecide:
		return Digits, nil
	case !fitsAsDigits, !isUsualNumber:
		return Base64, nil
	}
	return "", incompatible("column %s: %q is that number, or base64 for %s, and no other record at hand says which. "+
		"With Debezium's decimal.handling.mode=string, set %s, and else set %s",
		s.path, text, decoded, s.encodedSetting(Digits), s.encodedSetting(Base64))
}
