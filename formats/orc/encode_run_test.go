package orc

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

func FuzzRunsGiveTheFileOfSingleRows(f *testing.F) {
	f.Add(strings.Repeat("a,bb,é,,zz,", 20), uint8(3))
	f.Add(strings.Repeat("a,", 40)+"-,"+strings.Repeat("b,", 19), uint8(0))
	f.Add(strings.Repeat(",", 40), uint8(1))
	f.Add(strings.Repeat("a,", 20)+"\xc3,\xa9", uint8(0))
	f.Add(strings.Repeat("a,a\x00,abcdefgh,abcdefghijklmno,abcdefghijklmnp,abcdefghijklmnop,,\x00,", 9), uint8(5))
	f.Add(strings.Repeat("\x7f\x7faaaaaa,", 20), uint8(0))
	var distinct []byte
	for i := range 2 * dictionaryTrial {
		distinct = append(distinct, byte('a'+i%23), byte('a'+i/23%23), byte('a'+i/529), ',')
	}
	f.Add(string(distinct), uint8(0))
	layout := columnsOf("n:bigint,x:double,s:string,b:boolean")
	schema := Schema(layout)
	f.Fuzz(func(t *testing.T, text string, skip uint8) {
		builders := columns.New(schema.Fields)
		for value := range strings.SplitSeq(text, ",") {
			var n int64
			for _, b := range []byte(value) {
				n = n<<8 | int64(b)
			}
			if value == "-" {
				for i := range builders {
					builders[i].AppendNull()
				}
				continue
			}
			builders[0].AppendInt(n)
			builders[1].AppendFloat(math.Float64frombits(uint64(n)))
			builders[2].AppendString(value)
			builders[3].AppendInt(n & 1)
		}
		var arrays []arrow.Array
		for i := range builders {
			arrays = append(arrays, builders[i].Array(schema.Fields[i].Type))
		}
		part := func(from, to int) rows.Batch {
			batch := rows.Batch{Schema: schema, Len: to - from}
			for _, column := range arrays {
				batch.Columns = append(batch.Columns, array.NewSlice(column, int64(from), int64(to)))
			}
			return batch
		}
		end := arrays[0].Len()
		whole := part(int(skip)%end, end)
		var singles []rows.Batch
		for row := int(skip) % end; row < end; row++ {
			singles = append(singles, part(row, row+1))
		}

		w := must(NewWriter(io.Discard, layout, Options{}))
		refused := slices.ContainsFunc(singles, func(b rows.Batch) bool { return w.Write(b) != nil })
		if err := w.Write(whole); refused != (err != nil) {
			t.Fatalf("a single row was refused: %v; all together gave %v", refused, err)
		}
		if refused {
			return
		}
		if !bytes.Equal(write(t, layout, "", stripeBytes, whole), write(t, layout, "", stripeBytes, singles...)) {
			t.Fatal("the files differ")
		}
	})
}
