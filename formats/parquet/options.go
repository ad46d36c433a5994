package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
)

// Options say how a file is laid out. The zero value suits every table format.
type Options struct {
	Codec Codec
	// Deltas allows the delta encoding for integers without a dictionary. It is smaller and faster, but Spark's
	// vectorized reader has it only since 3.3, and Iceberg's refused it for a long time. Strings stay plain, because
	// Paimon's reader fails on their delta encoding.
	Deltas bool
	// Forms are by field ID.
	Forms map[int]Form
	// Metadata goes into the footer.
	Metadata map[string]string
}

// Form is a way to store a primitive other than the usual one. At most one field is set.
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

// DecimalBytes returns the fewest bytes that hold a decimal of this precision.
func DecimalBytes(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func (f Form) convertsTimes() bool { return f.Int96 || f.Millis }

// appendTime appends microseconds as milliseconds or as an INT96, in a value of the given width.
func (f Form) appendTime(out []byte, micros int64, width int) []byte {
	const microsPerDay, julianDay1970 = 86_400_000_000, 2_440_588
	if f.Millis {
		return binary.LittleEndian.AppendUint64(out, uint64(micros/microsPerMilli))[:len(out)+width]
	}
	day, microsOfDay := micros/microsPerDay, micros%microsPerDay
	if microsOfDay < 0 {
		day--
		microsOfDay += microsPerDay
	}
	out = binary.LittleEndian.AppendUint64(out, uint64(microsOfDay*1000))
	return binary.LittleEndian.AppendUint32(out, uint32(day+julianDay1970))
}

// Misfits yields the rows that have a value which its Form cannot hold, once for each such value.
// The caller must keep those rows from the Writer, which does not check.
func (o Options) Misfits(batch rows.Batch) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for _, l := range o.leavesOf(batch.Schema) {
			isNarrow := l.form.Bits > 0 || l.form.Millis
			if isNarrow && !l.yieldMisfits(batch, yield) {
				return
			}
		}
	}
}

func (l *leaf) yieldMisfits(batch rows.Batch, yield func(int, error) bool) (more bool) {
	s := shredder{leaf: l}
	s.start(batch)
	for row := range batch.Len {
		s.clearLevels()
		s.positions = s.positions[:0]
		s.descend(0, row, 0, 0, 0)
		for _, at := range s.positions {
			err := l.form.check(s.leafArray(), int(at))
			if err != nil && !yield(row, fmt.Errorf("column %q: %w", strings.Join(l.path, "."), err)) {
				return false
			}
		}
	}
	return true
}

func (f Form) check(data arrow.ArrayData, at int) error {
	if f.Millis {
		if rows.Values[int64](data, 1)[at]%microsPerMilli != 0 {
			return errors.New("it has a fraction of a millisecond, which its Parquet type cannot hold")
		}
		return nil
	}
	if n := rows.Values[int32](data, 1)[at]; n < -1<<(f.Bits-1) || n >= 1<<(f.Bits-1) {
		return fmt.Errorf("%d is out of range for %d bits", n, f.Bits)
	}
	return nil
}
