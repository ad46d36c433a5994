package sqlrows

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows/columns"
)

const castAdvice = "cast the column to text, in column or querySql, to keep it"

var (
	errMalformed = errors.New("it is not in that type's form")
	errRange     = errors.New("it is out of range; " + castAdvice)
)

func appendRaw(to *columns.Column, value []byte) error {
	to.AppendBytes(value)
	return nil
}

func appendText(to *columns.Column, value []byte) error {
	if !utf8.Valid(value) {
		return errors.New("it is not UTF-8")
	}
	return appendRaw(to, value)
}

func hexBytes(to *columns.Column, value []byte) error {
	digits, found := bytes.CutPrefix(value, []byte(`\x`))
	decoded, err := hex.AppendDecode(nil, digits)
	if !found || err != nil {
		return errMalformed
	}
	return appendRaw(to, decoded)
}

func textBoolean(to *columns.Column, value []byte) error {
	switch string(value) {
	case "t", "1":
		to.AppendInt(1)
	case "f", "0":
		to.AppendInt(0)
	default:
		return errMalformed
	}
	return nil
}

// binaryInteger returns a decoder of big-endian integers that must fit so many bits, with the sign. A boolean needs 2.
func binaryInteger(bits int) decoder {
	return func(to *columns.Column, value []byte) error {
		if len(value) == 0 || len(value) > 8 {
			return errMalformed
		}
		n := scalars.Signed(value)
		if sign := n >> (bits - 1); sign != 0 && sign != -1 {
			return errRange
		}
		to.AppendInt(n)
		return nil
	}
}

func textInteger(bits int) decoder {
	return func(to *columns.Column, value []byte) error {
		n, err := strconv.ParseInt(string(value), 10, bits)
		to.AppendInt(n)
		return errors.Unwrap(err)
	}
}

func binaryFloat(to *columns.Column, value []byte) error {
	switch len(value) {
	case 4:
		to.AppendFloat(float64(math.Float32frombits(binary.BigEndian.Uint32(value))))
	case 8:
		to.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(value)))
	default:
		return errMalformed
	}
	return nil
}

func textFloat(bits int) decoder {
	return func(to *columns.Column, value []byte) error {
		v, err := strconv.ParseFloat(string(value), bits)
		to.AppendFloat(v)
		return errors.Unwrap(err)
	}
}

func textDecimal(precision, scale int) decoder {
	return func(to *columns.Column, value []byte) error {
		number, ok := scalars.ParseNumber(value)
		if !ok {
			return errors.New("it is not a finite number; " + castAdvice)
		}
		unscaled, ok := number.Decimal(precision, scale)
		if !ok {
			return errors.New("it would lose digits")
		}
		to.AppendDecimal(unscaled)
		return nil
	}
}

// trimmedDecimalAsText first drops the zeros that end a fraction, as Debezium does, so that equal keys are equal text.
func trimmedDecimalAsText(to *columns.Column, value []byte) error {
	return decimalAsText(to, scalars.TrimFraction(value))
}

// decimalAsText keeps a decimal as the text that a stream makes of it, which has an exponent if it is very small.
func decimalAsText(to *columns.Column, value []byte) error {
	unsigned := bytes.TrimPrefix(value, []byte("-"))
	fraction, isSmall := bytes.CutPrefix(unsigned, []byte("0."))
	zeros := len(fraction) - max(1, len(bytes.TrimLeft(fraction, "0")))
	if !isSmall || zeros <= scalars.MaxZeros {
		return appendText(to, value)
	}
	sign := value[:len(value)-len(unsigned)]
	return appendText(to, fmt.Appendf(nil, "%s%sE-%d", sign, fraction[zeros:], len(fraction)))
}

func binaryMoney(to *columns.Column, value []byte) error {
	if len(value) != 8 {
		return errMalformed
	}
	to.AppendDecimal(decimal128.FromI64(scalars.Signed(value)))
	return nil
}

// binaryBits reads MySQL's bits, and puts the lowest byte first, as Debezium does.
func binaryBits(to *columns.Column, value []byte) error {
	reversed := append(make([]byte, 0, 8), value...)
	slices.Reverse(reversed)
	return appendRaw(to, reversed)
}

// textBits reads PostgreSQL's bits. Debezium puts the lowest byte first, and leaves out high bytes that are zero.
func textBits(to *columns.Column, value []byte) error {
	packed := make([]byte, (len(value)+7)/8)
	for i := range value {
		bit := value[len(value)-1-i] - '0'
		if bit > 1 {
			return errMalformed
		}
		packed[i/8] |= bit << (i % 8)
	}
	return appendRaw(to, bytes.TrimRight(packed, "\x00"))
}
