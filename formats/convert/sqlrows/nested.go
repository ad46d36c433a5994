package sqlrows

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strconv"

	"lakefeed/formats/rows/columns"
)

// arrayOf reads PostgreSQL's text of an array, as in {1,NULL,"a \"b\""}.
func arrayOf(element decoder) decoder {
	var unquoted []byte
	return func(to *columns.Column, value []byte) error {
		if bytes.HasPrefix(value, []byte("{{")) || bytes.HasPrefix(value, []byte("[")) {
			return errors.New("a list has one dimension and starts at 1; " + castAdvice)
		}
		if len(value) < 2 || value[0] != '{' || value[len(value)-1] != '}' {
			return errMalformed
		}
		for rest := value[1 : len(value)-1]; len(rest) > 0; {
			var item []byte
			quoted := rest[0] == '"'
			if quoted {
				unquoted, rest = unquote(unquoted[:0], rest[1:])
				if rest == nil {
					return errMalformed
				}
				item, rest = unquoted, bytes.TrimPrefix(rest, []byte(","))
			} else {
				item, rest, _ = bytes.Cut(rest, []byte(","))
			}
			if !quoted && string(item) == "NULL" {
				to.Members[0].AppendNull()
			} else if err := element(&to.Members[0], item); err != nil {
				return err
			}
		}
		to.AppendNested()
		return nil
	}
}

// unquote appends the text before the closing quote to dst, and returns what follows the quote. rest is nil if the
// quote is missing.
func unquote(dst, quoted []byte) (content, rest []byte) {
	for i := 0; i < len(quoted); i++ {
		if quoted[i] == '"' {
			return dst, quoted[i+1:]
		}
		if quoted[i] == '\\' && i+1 < len(quoted) {
			i++
		}
		dst = append(dst, quoted[i])
	}
	return dst, nil
}

// binaryVector reads MySQL's little-endian floats.
func binaryVector(to *columns.Column, value []byte) error {
	if len(value)%4 != 0 {
		return errMalformed
	}
	for element := range slices.Chunk(value, 4) {
		to.Members[0].AppendFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(element))))
	}
	to.AppendNested()
	return nil
}

// appendGeometry finishes a struct that ends in wkb and srid. An srid of 0 is none.
func appendGeometry(to *columns.Column, wkb []byte, srid uint32) error {
	members := to.Members[len(to.Members)-2:]
	members[0].AppendBytes(wkb)
	if srid == 0 {
		members[1].AppendNull()
	} else {
		members[1].AppendInt(int64(int32(srid)))
	}
	to.AppendNested()
	return nil
}

// binaryGeometry reads MySQL's form: the SRID, then well-known binary, both little-endian.
func binaryGeometry(to *columns.Column, value []byte) error {
	if len(value) < 4 {
		return errMalformed
	}
	return appendGeometry(to, value[4:], binary.LittleEndian.Uint32(value))
}

// pointHeader starts the little-endian well-known binary of a point.
const pointHeader = "\x01\x01\x00\x00\x00"

func binaryPoint(to *columns.Column, value []byte) error {
	if len(value) != 25 || string(value[4:9]) != pointHeader {
		return errMalformed
	}
	for i := range 2 {
		to.Members[i].AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(value[9+8*i:])))
	}
	return binaryGeometry(to, value)
}

func textPoint(to *columns.Column, value []byte) error {
	x, y, _ := bytes.Cut(bytes.Trim(value, "()"), []byte(","))
	wkb := []byte(pointHeader)
	for i, digits := range [][]byte{x, y} {
		coordinate, err := strconv.ParseFloat(string(digits), 64)
		if err != nil {
			return errMalformed
		}
		to.Members[i].AppendFloat(coordinate)
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(coordinate))
	}
	return appendGeometry(to, wkb, 0)
}
