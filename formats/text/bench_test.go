//go:build unix

package text

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"lakefeed/formats/rows"
)

var orderColumns = []Column{
	named("id", long), named("customer_id", long), named("quantity", integer), named("price", double),
	named("amount", money), named("paid", boolean),
	named("created_at", instant), named("ship_date", date), named("status", str), named("country", str),
	named("email", str), named("note", str),
}

// orders has 12 columns, and a note that needs quotes in one row of four.
func orders(t testing.TB, n int) content {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for i := range n {
		at := time.Unix(1.7e9+r.Int64N(3e7), 0).UTC()
		fmt.Fprintf(&text,
			`{"id":%d,"customer_id":%d,"quantity":%d,"price":%.2f,"amount":%.2f,"paid":%t,"created_at":%q,`+
				`"ship_date":%q,"status":%q,"country":%q,"email":"user%d@example.com","note":%q}`+"\n",
			1e6+i, r.IntN(1e7), r.IntN(30), r.Float64()*500, r.Float64()*1e4, r.IntN(2) == 0, at.Format(time.DateTime),
			at.Format(time.DateOnly),
			pick(r, "new", "shipped", "cancelled"), pick(r, "CN", "DE", "US"), r.IntN(1e6),
			pick(r, "leave at the door", "请放在门口", "none", `ring twice, say "hello"`))
	}
	return must(read(ReadOptions{Format: JSONL, Columns: orderColumns}, text.String()))(t)
}

func drain(t testing.TB, d *Decoder, file string, parse bool) (n int) {
	r := must(d.Open(strings.NewReader(file)))(t)
	defer r.Close()
	for block, err := r.Next(); err != io.EOF; block, err = r.Next() {
		block = must(block, err)(t)
		if parse {
			n += must(block.Parse())(t).Batch.Len
		} else {
			blockBuffers.Put(block.buffer)
		}
	}
	return n
}

func header() (names []string) {
	for _, c := range orderColumns {
		names = append(names, c.Name)
	}
	return names
}

const benchRows = 200_000

// measure reports rows per second of CPU, which counts the garbage collector
// and not the machine's other work.
func measure(b *testing.B, pass func()) {
	seconds := func() float64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	b.ReportAllocs()
	start := seconds()
	for b.Loop() {
		pass()
	}
	b.ReportMetric(benchRows*float64(b.N)/(seconds()-start), "rows/cpu-s")
}

// The cut benchmarks time the part that one goroutine must do alone.
func BenchmarkRead(b *testing.B) {
	source := orders(b, benchRows)
	for _, w := range []WriteOptions{
		{Format: CSV}, {Format: JSONL}, {Format: JSON}, {Format: CSV, Compression: "gzip"},
		{Format: CSV, Encoding: "GBK"}, {Format: CSV, FieldDelimiter: "::"},
	} {
		w.Header = header()
		file, _ := write(b, w, source.schema, source.batches...)
		d := must(NewDecoder(ReadOptions{
			Format: w.Format, Columns: orderColumns, Encoding: w.Encoding, FieldDelimiter: w.FieldDelimiter,
		}))(b)
		for _, part := range []string{"all", "cut"} {
			b.Run(string(w.Format)+w.Compression+w.Encoding+w.FieldDelimiter+"/"+part, func(b *testing.B) {
				b.SetBytes(int64(len(file)))
				measure(b, func() {
					if n := drain(b, d, file, part == "all"); n != benchRows && part == "all" {
						b.Fatalf("read %d rows", n)
					}
				})
			})
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	source := orders(b, benchRows)
	for _, format := range []Format{CSV, JSONL} {
		e := must(NewEncoder(source.schema, WriteOptions{Format: format}))(b)
		b.Run(string(format), func(b *testing.B) {
			measure(b, func() {
				for _, batch := range source.batches {
					e.Encode(batch)
				}
			})
		})
	}
}

func BenchmarkCast(b *testing.B) {
	source := orders(b, benchRows)
	for column, to := range map[int]rows.Type{0: integer, 3: money, 6: str} {
		from := orderColumns[column].Type
		b.Run(fmt.Sprint(from, " to ", to), func(b *testing.B) {
			measure(b, func() {
				for _, batch := range source.batches {
					if _, faults, err := Cast(batch.Columns[column], from, to, CastOptions{}); err != nil ||
						faults != nil {
						b.Fatal(faults, err)
					}
				}
			})
		})
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	const n = 20_000
	source := orders(t, n)
	for _, format := range []Format{CSV, JSON, JSONL} {
		options := WriteOptions{Format: format, Header: header()}
		file, _ := write(t, options, source.schema, source.batches...)
		d := must(NewDecoder(ReadOptions{Format: format, Columns: orderColumns}))(t)
		reading := testing.AllocsPerRun(3, func() { drain(t, d, file, true) })
		writing := testing.AllocsPerRun(3, func() { write(t, options, source.schema, source.batches...) })
		if max(reading, writing) > n/5 {
			t.Errorf("%s: %v allocations to read %d rows and %v to write them", format, reading, n, writing)
		}
	}
}
