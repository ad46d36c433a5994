package orc

import (
	"bytes"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"google.golang.org/protobuf/encoding/protowire"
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

	min, max, sum                      int64 // for booleans sum counts the true ones, and for text its bytes
	minFloat, maxFloat, sumFloat       float64
	minDecimal, maxDecimal, sumDecimal decimal128.Num
	// These are cut to maxBound+1 bytes, which still shows that they are too long.
	minText, maxText []byte
}

// addInts takes the bounds and the sum of some values. Like addFloats, addDecimals and addTexts, it leaves count for
// the caller to raise afterwards.
func (s *statistics) addInts(least, most, sum int64) {
	if s.count == 0 {
		s.min, s.max = least, most
	}
	s.min = min(s.min, least)
	s.max = max(s.max, most)
	total := s.sum + sum
	s.overflow = s.overflow || (s.sum^total)&(sum^total) < 0
	s.sum = total
}

func (s *statistics) addFloats(least, most, sum float64) {
	if s.count == 0 {
		s.minFloat, s.maxFloat = least, most
	}
	s.minFloat = min(s.minFloat, least)
	s.maxFloat = max(s.maxFloat, most)
	s.sumFloat += sum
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
	s.hasNull = s.hasNull || other.hasNull
	s.overflow = s.overflow || other.overflow
	if other.count > 0 {
		s.addInts(other.min, other.max, other.sum)
		s.addFloats(other.minFloat, other.maxFloat, other.sumFloat)
		s.addDecimals(other.minDecimal, other.maxDecimal, other.sumDecimal)
		s.addTexts(other.minText, other.maxText)
		s.count += other.count
	}
}

// The fields of ColumnStatistics.
const (
	statisticsCount     = 1
	statisticsInteger   = 2
	statisticsDouble    = 3
	statisticsString    = 4
	statisticsBoolean   = 5
	statisticsDecimal   = 6
	statisticsDate      = 7
	statisticsBinary    = 8
	statisticsTimestamp = 9
	statisticsHasNull   = 10
)

// encode returns a ColumnStatistics.
func (s *statistics) encode(t Type) message {
	out := message{}.unsigned(statisticsCount, s.count)
	if number, typed := s.encodeTyped(t); number != 0 {
		out = out.bytes(number, typed)
	}
	if s.hasNull {
		return out.unsigned(statisticsHasNull, 1)
	}
	return out.unsigned(statisticsHasNull, 0)
}

// encodeTyped returns the part that depends on the type, with its field number, or 0 if there is none.
func (s *statistics) encodeTyped(t Type) (number protowire.Number, m message) {
	const minimum, maximum, sum = 1, 2, 3
	hasBounds := s.count > 0
	switch t.Kind {
	case TinyInt, SmallInt, Int, BigInt:
		if hasBounds {
			m = m.signed(minimum, s.min).signed(maximum, s.max)
		}
		if !s.overflow {
			m = m.signed(sum, s.sum)
		}
		return statisticsInteger, m
	case Float, Double:
		if s.nan {
			return 0, nil
		}
		if hasBounds {
			m = m.double(minimum, s.minFloat).double(maximum, s.maxFloat)
		}
		return statisticsDouble, m.double(sum, s.sumFloat)
	case String, Varchar, Char:
		if len(s.minText) > maxBound || len(s.maxText) > maxBound {
			return 0, nil
		}
		if hasBounds {
			m = m.bytes(minimum, s.minText).bytes(maximum, s.maxText)
		}
		return statisticsString, m.signed(sum, s.sum)
	case Boolean:
		const trueCount = 1
		return statisticsBoolean, m.bytes(trueCount, packed(uint64(s.sum)))
	case Decimal:
		if hasBounds {
			m = m.bytes(minimum, decimalText(s.minDecimal, t.Scale)).bytes(maximum, decimalText(s.maxDecimal, t.Scale))
		}
		if !s.overflow {
			m = m.bytes(sum, decimalText(s.sumDecimal, t.Scale))
		}
		return statisticsDecimal, m
	case Date:
		if hasBounds {
			m = m.signed(minimum, s.min).signed(maximum, s.max)
		}
		return statisticsDate, m
	case Binary:
		const totalBytes = 1
		return statisticsBinary, m.signed(totalBytes, s.sum)
	case Timestamp, Instant:
		// These are milliseconds. The maximum rounds up, for readers that know no finer unit.
		const minimumUTC, maximumUTC = 3, 4
		if hasBounds {
			m = m.signed(minimumUTC, floorDiv(s.min, 1000)).signed(maximumUTC, -floorDiv(-s.max, 1000))
		}
		return statisticsTimestamp, m
	default:
		return 0, nil
	}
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
