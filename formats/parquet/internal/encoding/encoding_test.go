package encoding

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
)

func TestAHugeDeltaBlockIsRefused(t *testing.T) {
	for _, blockValues := range []uint64{1 << 30, 1 << 31} {
		if _, err := newDeltaIntegers(append(binary.AppendUvarint(nil, blockValues), 1, 2, 0, 0, 0)); err == nil {
			t.Errorf("a delta block of %d values was accepted", blockValues)
		}
	}
}

// The bytes are the specification's example.
func TestBitPackedLevelsStartAtTheHighestBit(t *testing.T) {
	levels, rest, err := CutLevels([]byte{0b00000101, 0b00111001, 0b01110111, 42}, BitPacked, 8, 7)
	got := make([]uint8, 8)
	if err == nil {
		err = levels.Decode(got)
	}
	if err != nil || !bytes.Equal(got, []uint8{0, 1, 2, 3, 4, 5, 6, 7}) || !bytes.Equal(rest, []byte{42}) {
		t.Errorf("got %v before %v: %v", got, rest, err)
	}
}

func TestALevelAboveTheHighestIsRefused(t *testing.T) {
	for _, stored := range [][]uint8{slices.Repeat([]uint8{3}, 40), {0, 1, 2, 3, 0, 1, 2, 1, 0}} {
		levels := NewLevels(AppendHybrid(nil, stored, 2), 2)
		if levels.Decode(make([]uint8, len(stored))) == nil {
			t.Errorf("%v was accepted", stored)
		}
	}
}

func FuzzDeltasReadBackInParts(f *testing.F) {
	f.Add(bytes.Repeat([]byte("any bytes are integers\xff"), 100), true, uint8(7))
	f.Add(make([]byte, 2000), false, uint8(200))
	f.Fuzz(func(t *testing.T, data []byte, isWide bool, step uint8) {
		page := Page{Encoding: DeltaBinaryPacked, Type: parquet.Types.Int32, Width: 4}
		if isWide {
			page.Type, page.Width = parquet.Types.Int64, 8
		}
		count := len(data) / page.Width
		data = slices.Clone(data[:count*page.Width])
		page.Data = AppendDeltas(nil, data, page.Width)
		decoder, err := NewDecoder(page)
		got := Values{Width: page.Width}
		for err == nil && got.Count < count {
			err = decoder.Decode(&got, min(int(step)+1, count-got.Count))
		}
		if err != nil || !bytes.Equal(got.Data, data) {
			t.Fatalf("got %x, %v", got.Data, err)
		}
	})
}
