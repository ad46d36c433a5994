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

// errMisfit is a conversion's answer when the value's text says enough.
var errMisfit = errors.New("")

func (s *slot) misfit(v jsonscan.Value, cause string) error {
	shown := fmt.Sprintf("%.60s", strings.ToValidUTF8(string(v[0].Raw[:min(240, len(v[0].Raw))]), "?"))
	if v.Kind() == jsonscan.String {
		shown = fmt.Sprintf("%q", shown)
	} else if shown == "" {
		shown = "the value"
	}
	if cause != "" {
		cause = ": " + cause
	}
	remedy := "To keep such values, set " + s.setting(rows.Type{Kind: rows.String}.String()) + "; " + rebuildAdvice
	if s.field.Type.Kind == rows.String {
		remedy = fmt.Sprintf("To go on without the column, set columns.drop: [%q]", s.root().field.Name)
	}
	return fmt.Errorf("column %s: %s does not fit the type %v%s. %s", s.path, shown, s.field.Type, cause, remedy)
}

const rebuildAdvice = "if the table has the column already, also remove the table to build it again, " +
	"or rename the column with another engine"

// root returns the top-level column that a slot is in, or is.
func (s *slot) root() *slot {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// setting spells the configuration that declares a type for the slot, and leaves the types around it as they are.
func (s *slot) setting(declaration string) string {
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

// directKind returns the kind of node that needs no conversion and no check, or Null.
func (s *slot) directKind() jsonscan.Kind {
	isText := s.field.Type.Kind == rows.String
	switch {
	case s.shape.Wire != envelopes.Plain, s.shape.Type.Kind == rows.Float, s.declared != nil && s.declared.JSON:
		return jsonscan.Null
	case isText && (s.shape.Clock || isCalendar(s.shape.Type.Kind)):
		return jsonscan.Null
	case isText && !s.typed():
		// checkUntyped makes it direct once the values are known not to be encoded decimals.
		return jsonscan.Null
	}
	return directKinds[s.field.Type.Kind]
}

func (d *Decoder) writeScalar(s *slot, v jsonscan.Value) error {
	err := d.convert(s, v)
	if err == nil || errors.Is(err, ErrIncompatible) {
		return err
	}
	return s.misfit(v, err.Error())
}

// respell returns a value as the JSON that a person would write for it.
func (d *Decoder) respell(s *slot, v jsonscan.Value) (jsonscan.Value, error) {
	switch {
	case s.shape.Wire != envelopes.Plain:
		return d.scratch.plain(v, s.shape)
	case v.Kind() == jsonscan.Object && d.isSchemaless() && isScaledDecimal(v):
		if s.declared != nil && s.field.Type.Kind == rows.String {
			return v, nil
		}
		return d.scratch.plain(v, scaledDecimal)
	case s.field.Type.Kind != rows.Decimal:
		return v, nil
	case v.Kind() == jsonscan.String:
		return d.decimalText(s, v)
	case s.declared != nil && s.declared.Unsigned:
		return d.scratch.unsigned(v), nil
	case v.Kind() == jsonscan.Integer && v[0].Int < 0 && d.mayBeUnsigned(s):
		return nil, incompatible("column %s holds unsigned 64-bit integers, and the source sends %d. Debezium sends "+
			"a large BIGINT UNSIGNED as a negative number: if it is one, set %s, and else set %s",
			s.path, v[0].Int, s.setting("uint64"), s.setting(s.field.Type.String()))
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
		content, err = d.scratch.hex(v)
	} else {
		content, err = d.scratch.binary(v, s.shape.Wire)
	}
	if err != nil {
		return err
	}
	if s.field.Type.Kind == rows.Fixed && len(content) != s.field.Type.Length {
		return errMisfit
	}
	s.column.AppendBytes(content)
	return nil
}

func (d *Decoder) convert(s *slot, v jsonscan.Value) error {
	kind := s.field.Type.Kind
	if kind == rows.Binary || kind == rows.Fixed {
		return d.convertBytes(s, v)
	}
	v, err := d.respell(s, v)
	if err != nil {
		return err
	}
	n := &v[0]
	switch {
	case kind == rows.String:
		return d.convertText(s, n)
	case n.Kind >= jsonscan.Array:
		return errMisfit
	}
	switch text := d.scratch.content(n); kind {
	case rows.Boolean:
		return convertBoolean(s, text)
	case rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ:
		return d.convertTime(s, n, text)
	case rows.UUID:
		id, err := uuid.ParseBytes(text)
		if err != nil {
			return errMisfit
		}
		s.column.AppendBytes(id[:])
		return nil
	default:
		// Where nobody has said that it is a number, "007" is not 7.
		if n.Kind == jsonscan.String && !s.typed() && !json.Valid(text) {
			if _, special := scalars.NonFinite(text); !special {
				return errMisfit
			}
		}
		return d.convertNumber(s, n, text)
	}
}

func (d *Decoder) convertText(s *slot, n *jsonscan.Node) error {
	switch {
	case n.Kind >= jsonscan.Array && n.Raw == nil:
		return errors.New("nested Avro has no text")
	case s.shape.Clock || s.declared != nil && s.declared.Span:
		s.column.AppendBytes(d.clockText(s, n))
	case s.unit != 0 || isCalendar(s.shape.Type.Kind):
		return d.convertTimeText(s, n)
	case s.direct == jsonscan.Null && !s.typed():
		text := d.scratch.content(n)
		if err := d.checkUntyped(s, n.Kind, text); err != nil {
			return err
		}
		s.column.AppendBytes(text)
	case n.Kind == jsonscan.String && s.declared != nil && s.declared.JSON && s.shape == noShape:
		s.column.AppendBytes(append(append(append(d.scratch.bytes[:0], '"'), n.Raw...), '"'))
	default:
		s.column.AppendBytes(d.scratch.content(n))
	}
	return nil
}

func convertBoolean(s *slot, text []byte) error {
	switch word := strings.ToLower(string(text)); {
	case word == "true", s.typed() && word == "1":
		s.column.AppendInt(1)
	case word == "false", s.typed() && word == "0":
		s.column.AppendInt(0)
	default:
		return errMisfit
	}
	return nil
}

var errDigits = errors.New("it would lose digits")

func (d *Decoder) convertNumber(s *slot, n *jsonscan.Node, text []byte) error {
	t := &s.field.Type
	if t.Kind == rows.Float || t.Kind == rows.Double {
		return convertFloat(s, n, text)
	}
	whole := n.Int
	// MySQL's BOOLEAN is a TINYINT, which Debezium sends as either.
	isWhole := n.Kind == jsonscan.Integer || n.Kind == jsonscan.Bool && s.shape.Type.Kind == rows.Boolean
	if !isWhole || t.Kind == rows.Decimal {
		number, ok := scalars.ParseNumber(text)
		if !ok {
			return errMisfit
		}
		if t.Kind == rows.Decimal {
			return d.convertDecimal(s, number)
		}
		var exact, fits bool
		if whole, exact, fits = number.Floor(0); !exact || !fits {
			return errDigits
		}
	}
	if t.Kind == rows.Int && int64(int32(whole)) != whole {
		if s.declared != nil {
			return errDigits
		}
		d.growth = append(d.growth, growth{id: s.field.ID, widen: rows.Type{Kind: rows.Long}})
	}
	s.column.AppendInt(whole)
	return nil
}

func (d *Decoder) convertDecimal(s *slot, number scalars.Number) error {
	t := s.field.Type
	unscaled, ok := number.Decimal(t.Precision, t.Scale)
	if !ok {
		t.Precision = scalars.MaxPrecision
		if unscaled, ok = number.Decimal(t.Precision, t.Scale); !ok || s.declared != nil {
			return errDigits
		}
		d.growth = append(d.growth, growth{id: s.field.ID, widen: t})
	}
	s.column.AppendDecimal(unscaled)
	return nil
}

func convertFloat(s *slot, n *jsonscan.Node, text []byte) error {
	// A source's float is the same number before and after its column widens.
	isDouble := s.field.Type.Kind == rows.Double && (s.shape.Type.Kind != rows.Float || s.declared != nil)
	if isDouble && n.Kind == jsonscan.Integer && -1<<53 <= n.Int && n.Int <= 1<<53 {
		s.column.AppendFloat(float64(n.Int))
		return nil
	}
	if special, ok := scalars.NonFinite(text); ok {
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
	mayRound := s.declared != nil || (sourceKind == rows.Float || sourceKind == rows.Double) && !s.shape.Loose
	switch {
	case !ok || math.IsInf(value, 0):
		return errMisfit
	case !exact && !mayRound:
		return errDigits
	}
	s.column.AppendFloat(value)
	return nil
}
