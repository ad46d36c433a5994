package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// errMismatch is the error of a conversion that has no cause to add. Its text is empty, because mismatchError already
// shows the value and the type.
var errMismatch = errors.New("")

// mismatchError explains that a value does not fit the slot's column, and what to configure. The cause may be empty.
func (s *slot) mismatchError(v jsonscan.Value, cause string) error {
	start := v[0].Raw[:min(240, len(v[0].Raw))]
	shown := fmt.Sprintf("%.60s", strings.ToValidUTF8(string(start), "?"))
	if v.Kind() == jsonscan.String {
		shown = fmt.Sprintf("%q", shown)
	} else if shown == "" {
		shown = "the value"
	}
	if cause != "" {
		cause = ": " + cause
	}
	remedy := "To keep such values, set " + s.typeSetting(rows.Type{Kind: rows.String}.String()) + "; " + rebuildAdvice
	if s.field.Type.Kind == rows.String {
		remedy = fmt.Sprintf("To go on without the column, set columns.drop: [%q]", s.topLevel().field.Name)
	}
	return fmt.Errorf("column %s: %s does not fit the type %v%s. %s", s.path, shown, s.field.Type, cause, remedy)
}

const rebuildAdvice = "if the table has the column already, also remove the table to build it again, " +
	"or rename the column with another engine"

// topLevel returns the top-level column that a slot is in, or is.
func (s *slot) topLevel() *slot {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// typeSetting returns, for a message, the configuration that declares a type for the slot. For a nested slot it
// repeats the types around it.
func (s *slot) typeSetting(declaration string) string {
	for ; s.parent != nil; s = s.parent {
		outer := s.parent.field.Type
		var members []string
		for _, f := range outer.Fields {
			member := f.Type.String()
			if f.ID == s.field.ID {
				member = declaration
			}
			if outer.Kind == rows.Struct {
				member = strconv.Quote(f.Name) + ": " + member
			}
			members = append(members, member)
		}
		kind, _, _ := strings.Cut(outer.String(), "<")
		declaration = kind + "<" + strings.Join(members, ", ") + ">"
	}
	return fmt.Sprintf("columns.types: {%q: %q}", s.field.Name, declaration)
}

func (d *Decoder) writeScalar(s *slot, v jsonscan.Value) error {
	err := d.convert(s, v)
	if err == nil || errors.Is(err, ErrIncompatible) {
		return err
	}
	return s.mismatchError(v, err.Error())
}

// decodeValue undoes the source's encoding of a value: a base64 decimal, for example, becomes a JSON number.
func (d *Decoder) decodeValue(s *slot, v jsonscan.Value) (jsonscan.Value, error) {
	switch {
	case s.shape.Encoding != envelopes.Plain:
		return d.scratch.decode(v, s.shape)
	case v.Kind() == jsonscan.Object && d.isSchemaless() && isScaledDecimal(v):
		if s.declared != nil && s.field.Type.Kind == rows.String {
			return v, nil
		}
		return d.scratch.decode(v, scaledDecimal)
	case s.field.Type.Kind != rows.Decimal:
		return v, nil
	case v.Kind() == jsonscan.String:
		return d.decimalText(s, v)
	case s.declared != nil && s.declared.Unsigned:
		return d.scratch.decodeUnsigned(v), nil
	case v.Kind() == jsonscan.Integer && v[0].Int < 0 && d.mayBeUnsigned(s):
		return nil, incompatible("column %s holds unsigned 64-bit integers, and the source sends %d. Debezium sends "+
			"a large BIGINT UNSIGNED as a negative number: if it is one, set %s, and else set %s",
			s.path, v[0].Int, s.typeSetting("uint64"), s.typeSetting(s.field.Type.String()))
	}
	return v, nil
}

// mayBeUnsigned reports whether Debezium sends signed integers for a column that a backfill made for unsigned ones.
func (d *Decoder) mayBeUnsigned(s *slot) bool {
	isLong := s.shape == noShape || s.shape.Type.Kind == rows.Long
	isDebezium := strings.HasPrefix(d.config.Format, "debezium")
	return isDebezium && isLong && s.declared == nil && s.field.Type.Equal(envelopes.UnsignedType)
}

func (d *Decoder) convertBytes(s *slot, v jsonscan.Value) (err error) {
	var content []byte
	if s.declared != nil && s.declared.Encoding == Hex && s.shape.Type.Kind != rows.Binary {
		content, err = d.scratch.decodeHex(v)
	} else {
		content, err = d.scratch.decodeBytes(v, s.shape.Encoding)
	}
	if err != nil {
		return err
	}
	if s.field.Type.Kind == rows.Fixed && len(content) != s.field.Type.Length {
		return errMismatch
	}
	s.column.AppendBytes(content)
	return nil
}

// convert appends a value that is not null to a column that is not nested.
func (d *Decoder) convert(s *slot, v jsonscan.Value) error {
	kind := s.field.Type.Kind
	if kind == rows.Binary || kind == rows.Fixed {
		return d.convertBytes(s, v)
	}
	v, err := d.decodeValue(s, v)
	if err != nil {
		return err
	}
	n := &v[0]
	switch {
	case kind == rows.String:
		return d.convertText(s, n)
	case n.Kind >= jsonscan.Array:
		return errMismatch
	}
	text := d.scratch.content(n)
	switch kind {
	case rows.Boolean:
		return convertBoolean(s, text)
	case rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ:
		return d.convertTime(s, n, text)
	case rows.UUID:
		id, err := uuid.ParseBytes(text)
		if err != nil {
			return errMismatch
		}
		s.column.AppendBytes(id[:])
		return nil
	default:
		// Unless the type is known, a string must spell a JSON number: "007" is a code, and not 7.
		if n.Kind == jsonscan.String && !s.hasKnownType() && !json.Valid(text) {
			if _, special := scalars.ParseNonFinite(text); !special {
				return errMismatch
			}
		}
		return d.convertNumber(s, n, text)
	}
}

func (d *Decoder) convertText(s *slot, n *jsonscan.Node) error {
	switch {
	case n.Kind >= jsonscan.Array && n.Raw == nil:
		return errors.New("nested Avro has no text")
	case s.shape.TimeOfDay || (s.declared != nil && s.declared.Timespan):
		s.column.AppendBytes(d.clockText(s, n))
	case s.unit != 0 || isDateOrTimestamp(s.shape.Type.Kind):
		return d.convertTimeText(s, n)
	case s.passThrough == jsonscan.Null && !s.hasKnownType():
		text := d.scratch.content(n)
		if err := d.checkUntyped(s, n.Kind, text); err != nil {
			return err
		}
		s.column.AppendBytes(text)
	case n.Kind == jsonscan.String && s.declared != nil && s.declared.JSON && s.shape == noShape:
		quoted := append(d.scratch.bytes[:0], '"')
		quoted = append(quoted, n.Raw...)
		s.column.AppendBytes(append(quoted, '"'))
	default:
		s.column.AppendBytes(d.scratch.content(n))
	}
	return nil
}

func convertBoolean(s *slot, text []byte) error {
	switch word := strings.ToLower(string(text)); {
	case word == "true", s.hasKnownType() && word == "1":
		s.column.AppendInt(1)
	case word == "false", s.hasKnownType() && word == "0":
		s.column.AppendInt(0)
	default:
		return errMismatch
	}
	return nil
}

var errLosesDigits = errors.New("it would lose digits")

func (d *Decoder) convertNumber(s *slot, n *jsonscan.Node, text []byte) error {
	t := &s.field.Type
	if t.Kind == rows.Float || t.Kind == rows.Double {
		return convertFloat(s, n, text)
	}
	whole := n.Int
	// MySQL's BOOLEAN is a TINYINT, which Debezium sends as either.
	isWhole := n.Kind == jsonscan.Integer || (n.Kind == jsonscan.Bool && s.shape.Type.Kind == rows.Boolean)
	if !isWhole || t.Kind == rows.Decimal {
		number, ok := scalars.ParseNumber(text)
		if !ok {
			return errMismatch
		}
		if t.Kind == rows.Decimal {
			return d.convertDecimal(s, number)
		}
		var exact, fits bool
		whole, exact, fits = number.Floor(0)
		if !exact || !fits {
			return errLosesDigits
		}
	}
	if t.Kind == rows.Int && int64(int32(whole)) != whole {
		if s.declared != nil {
			return errLosesDigits
		}
		long := rows.Type{Kind: rows.Long}
		d.schemaChanges = append(d.schemaChanges, schemaChange{fieldID: s.field.ID, widenTo: long})
	}
	s.column.AppendInt(whole)
	return nil
}

// convertDecimal widens an undeclared column to the largest precision if the number needs it.
func (d *Decoder) convertDecimal(s *slot, number scalars.Number) error {
	t := s.field.Type
	unscaled, ok := number.Decimal(t.Precision, t.Scale)
	if !ok {
		t.Precision = scalars.MaxPrecision
		unscaled, ok = number.Decimal(t.Precision, t.Scale)
		if !ok || s.declared != nil {
			return errLosesDigits
		}
		d.schemaChanges = append(d.schemaChanges, schemaChange{fieldID: s.field.ID, widenTo: t})
	}
	s.column.AppendDecimal(unscaled)
	return nil
}

func convertFloat(s *slot, n *jsonscan.Node, text []byte) error {
	// A source's 32-bit float is read as one even for a double column, so that widening does not change its value.
	isDouble := s.field.Type.Kind == rows.Double && (s.shape.Type.Kind != rows.Float || s.declared != nil)
	if isDouble && n.Kind == jsonscan.Integer && -1<<53 <= n.Int && n.Int <= 1<<53 {
		s.column.AppendFloat(float64(n.Int))
		return nil
	}
	if special, ok := scalars.ParseNonFinite(text); ok {
		s.column.AppendFloat(special)
		return nil
	}
	size := 32
	if isDouble {
		size = 64
	}
	value, exact, ok := scalars.ParseFloat(text, size)
	// Rounding is right where the source holds a float itself, or the user asked for one.
	sourceKind := s.shape.Type.Kind
	mayRound := s.declared != nil || ((sourceKind == rows.Float || sourceKind == rows.Double) && !s.shape.Inexact)
	switch {
	case !ok || math.IsInf(value, 0):
		return errMismatch
	case !exact && !mayRound:
		return errLosesDigits
	}
	s.column.AppendFloat(value)
	return nil
}
