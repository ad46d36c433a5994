package orc

import (
	"bytes"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// maxBound is the longest string kept as a minimum or maximum, as in Hive.
const maxBound = 1024

// statistics describe one column of a stripe or of the file. Engines skip data
// by them, so what cannot be stated exactly is left out.
type statistics struct {
	count    int64 // of values that are not null
	hasNull  bool
	overflow bool // of the sum
	nan      bool

	min, max, sum                      int64 // sum also counts true values, and bytes
	minFloat, maxFloat, sumFloat       float64
	minDecimal, maxDecimal, sumDecimal decimal128.Num
	minText, maxText                   []byte // cut one byte past maxBound
}

func (s *statistics) addInts(least, most, sum int64) {
	if s.count == 0 {
		s.min, s.max = least, most
	}
	s.min, s.max = min(s.min, least), max(s.max, most)
	total := s.sum + sum
	s.overflow = s.overflow || (s.sum^total)&(sum^total) < 0
	s.sum = total
}

func (s *statistics) addFloats(least, most, sum float64) {
	if s.count == 0 {
		s.minFloat, s.maxFloat = least, most
	}
	s.minFloat, s.maxFloat, s.sumFloat = min(s.minFloat, least), max(s.maxFloat, most), s.sumFloat+sum
	s.nan = s.nan || math.IsNaN(least)
}

func (s *statistics) addDecimals(least, most, sum decimal128.Num) {
	if s.count == 0 || least.Less(s.minDecimal) {
		s.minDecimal = least
	}
	if s.count == 0 || s.maxDecimal.Less(most) {
		s.maxDecimal = most
	}
	// A sum that wraps around still has more than 38 digits.
	s.sumDecimal = s.sumDecimal.Add(sum)
	s.overflow = s.overflow || !fits(s.sumDecimal, maxPrecision)
}

func (s *statistics) addTexts(least, most []byte) {
	if s.count == 0 || bytes.Compare(least, s.minText) < 0 {
		s.minText = append(s.minText[:0], least[:min(len(least), maxBound+1)]...)
	}
	if s.count == 0 || bytes.Compare(most, s.maxText) > 0 {
		s.maxText = append(s.maxText[:0], most[:min(len(most), maxBound+1)]...)
	}
}

func (s *statistics) merge(other *statistics) {
	s.hasNull, s.overflow = s.hasNull || other.hasNull, s.overflow || other.overflow
	if other.count > 0 {
		s.addInts(other.min, other.max, other.sum)
		s.addFloats(other.minFloat, other.maxFloat, other.sumFloat)
		s.addDecimals(other.minDecimal, other.maxDecimal, other.sumDecimal)
		s.addTexts(other.minText, other.maxText)
		s.count += other.count
	}
}

func (s *statistics) encode(t Type) message {
	out := message{}.unsigned(1, s.count)
	if number, typed := s.typed(t); number != 0 {
		out = out.bytes(number, typed)
	}
	if s.hasNull {
		return out.unsigned(10, 1)
	}
	return out.unsigned(10, 0)
}

// typed returns the part that depends on the type, with its field number or 0.
func (s *statistics) typed(t Type) (number uint64, m message) {
	bounded := s.count > 0
	switch t.Kind {
	case TinyInt, SmallInt, Int, BigInt:
		if number = 2; bounded {
			m = m.signed(1, s.min).signed(2, s.max)
		}
		if !s.overflow {
			m = m.signed(3, s.sum)
		}
	case Float, Double:
		if s.nan {
			return 0, nil
		}
		if number = 3; bounded {
			m = m.double(1, s.minFloat).double(2, s.maxFloat)
		}
		m = m.double(3, s.sumFloat)
	case String, Varchar, Char:
		if len(s.minText) > maxBound || len(s.maxText) > maxBound {
			return 0, nil
		}
		if number = 4; bounded {
			m = m.bytes(1, s.minText).bytes(2, s.maxText)
		}
		m = m.signed(3, s.sum)
	case Boolean:
		number, m = 5, m.bytes(1, packed(uint64(s.sum)))
	case Decimal:
		if number = 6; bounded {
			m = m.bytes(1, decimalText(s.minDecimal, t.Scale)).bytes(2, decimalText(s.maxDecimal, t.Scale))
		}
		if !s.overflow {
			m = m.bytes(3, decimalText(s.sumDecimal, t.Scale))
		}
	case Date:
		if number = 7; bounded {
			m = m.signed(1, s.min).signed(2, s.max)
		}
	case Binary:
		number, m = 8, m.signed(1, s.sum)
	case Timestamp, Instant:
		// Milliseconds. The maximum rounds up for readers that know no finer unit.
		if number = 9; bounded {
			m = m.signed(3, floorDiv(s.min, 1000)).signed(4, -floorDiv(-s.max, 1000))
		}
	}
	return number, m
}

func decimalText(v decimal128.Num, scale int) []byte {
	digits := v.Abs().BigInt().String()
	if scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if v.Sign() < 0 {
		digits = "-" + digits
	}
	return []byte(digits)
}
