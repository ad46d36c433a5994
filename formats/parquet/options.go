package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/rows"
)

// Options depart from what lake tables want, for files whose layout a user prescribes.
type Options struct {
	Codec Codec
	// Deltas allows the delta encoding for integers without a dictionary. It is
	// smaller and quicker, but Spark's vectorized reader has it only since 3.3, and
	// Iceberg's long refused it. Strings stay plain: Paimon's reader fails on theirs.
	Deltas bool
	// Forms are by field ID.
	Forms map[int]Form
	// Metadata goes into the footer.
	Metadata map[string]string
}

// Codec is the compression of pages.
type Codec uint8

// The codecs.
const (
	Zstd Codec = iota
	Snappy
	Gzip
	Uncompressed
)

var codecs = [...]compress.Compression{
	Zstd: compress.Codecs.Zstd, Snappy: compress.Codecs.Snappy, Gzip: compress.Codecs.Gzip, Uncompressed: compress.Codecs.Uncompressed,
}

// Form is another way to store a primitive. At most one field is set.
type Form struct {
	// Int96 stores a timestamp as Hive does.
	Int96 bool
	// Millis stores a time or a timestamp in milliseconds.
	Millis bool
	// Bits marks an int as one of 8 or 16 bits.
	Bits int
	// DecimalBytes stores a decimal in a fixed-length array, and DecimalInt64 in an INT64.
	DecimalBytes int
	DecimalInt64 bool
}

// DecimalBytes returns the least bytes that hold so many digits.
func DecimalBytes(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func (f Form) physicalType(t rows.Type) (physical, width int) {
	switch {
	case f.Int96:
		return typeInt96, 12
	case f.Millis && t.Kind == rows.Time:
		return typeInt32, 4
	case f.DecimalBytes > 0:
		return typeFixed, f.DecimalBytes
	case f.DecimalInt64:
		return typeInt64, 8
	}
	return physicalType(t)
}

// annotation returns the numbers of the ConvertedType and of the LogicalType, or -1 for none.
func (f Form) annotation(kind rows.Kind) (converted, logical int) {
	const timeMillis, timestampMillis, int8Type, integer = 7, 9, 15, 10
	converted, logical = -1, -1
	switch {
	case f.Int96:
		return converted, logical
	case f.Bits > 0:
		return int8Type + f.Bits/16, integer
	case f.Millis && kind == rows.Time:
		return timeMillis, logicalTypes[kind]
	case f.Millis && kind == rows.TimestampTZ:
		return timestampMillis, logicalTypes[kind]
	}
	if number, ok := convertedTypes[kind]; ok {
		converted = number
	}
	if number, ok := logicalTypes[kind]; ok {
		logical = number
	}
	return converted, logical
}

func (f Form) convertsTimes() bool { return f.Int96 || f.Millis }

// appendTime appends microseconds in a form that convertsTimes, of the given width.
func (f Form) appendTime(out []byte, micros int64, width int) []byte {
	const microsPerDay, julianEpoch = 86_400_000_000, 2_440_588
	if f.Millis {
		return binary.LittleEndian.AppendUint64(out, uint64(micros/1000))[:len(out)+width]
	}
	day, rest := micros/microsPerDay, micros%microsPerDay
	if rest < 0 {
		day, rest = day-1, rest+microsPerDay
	}
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(out, uint64(rest*1000)), uint32(day+julianEpoch))
}

// Misfits yields the rows, perhaps more than once, that the forms cannot hold.
// A Writer must not be given them.
func (o Options) Misfits(batch rows.Batch) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for _, l := range leavesOf(batch.Schema.Fields, leaf{}, o.Forms) {
			if l.form.Bits == 0 && !l.form.Millis {
				continue
			}
			s := shredder{leaf: &l}
			s.start(batch.Columns[l.steps[0].index].Data())
			column := s.arrays[len(s.arrays)-1]
			for row := range batch.Len {
				s.picks, s.def, s.rep = s.picks[:0], s.def[:0], s.rep[:0]
				s.descend(0, row, 0, 0, 0)
				for _, at := range s.picks {
					if err := l.form.check(column.data, int(at)); err != nil && !yield(row, fmt.Errorf("column %q: %w", strings.Join(l.path, "."), err)) {
						return
					}
				}
			}
		}
	}
}

func (f Form) check(data arrow.ArrayData, at int) error {
	if f.Millis {
		if rows.Values[int64](data, 1)[at]%1000 != 0 {
			return errors.New("it has a fraction of a millisecond, which its Parquet type cannot hold")
		}
	} else if n := rows.Values[int32](data, 1)[at]; n < -1<<(f.Bits-1) || n >= 1<<(f.Bits-1) {
		return fmt.Errorf("%d is out of range for %d bits", n, f.Bits)
	}
	return nil
}
