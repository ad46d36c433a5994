package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/google/uuid"

	"lakefeed/formats/envelopes"
	"lakefeed/formats/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/scalars"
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
	return fmt.Errorf("column %s: %s does not fit the type %v%s. Mend the record, or declare another type in columns.types and build the column again",
		s.path, shown, s.field.Type, cause)
}

func (d *Decoder) writeScalar(s *slot, v jsonscan.Value) error {
	if err := d.convert(s, v); err != nil {
		return s.misfit(v, err.Error())
	}
	return nil
}

func (d *Decoder) convert(s *slot, v jsonscan.Value) (err error) {
	kind := s.field.Type.Kind
	if kind == rows.Binary || kind == rows.Fixed {
		content, err := d.scratch.binary(v, s.shape.Wire)
		if err == nil && kind == rows.Fixed && len(content) != s.field.Type.Length {
			err = errMisfit
		}
		if err == nil {
			s.column.AppendBytes(content)
		}
		return err
	}
	if s.shape.Wire != envelopes.Plain {
		if v, err = d.scratch.plain(v, s.shape); err != nil {
			return err
		}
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
	case n.Kind == jsonscan.Integer && s.unit != 0:
		return d.convertTimeText(s, n.Int)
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
	if n.Kind != jsonscan.Integer || t.Kind == rows.Decimal {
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

// directKind returns the kind of node that needs no conversion and no check, or Null.
func (s *slot) directKind() jsonscan.Kind {
	if s.shape.Wire != envelopes.Plain || s.shape.Type.Kind == rows.Float || s.declared != nil && s.declared.JSON {
		return jsonscan.Null
	}
	return directKinds[s.field.Type.Kind]
}
