package text

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

var everyType = []rows.Type{
	str, str, str, long, integer, float, double, boolean, binary, date, clock, timestamp, instant, uuid, money,
	{Kind: rows.Decimal, Precision: 38, Scale: 9}, {Kind: rows.Fixed, Length: 3}, listOf(str), mapOf(long, double),
	structOf(rows.Field{Name: "at", Type: instant}, rows.Field{Name: "raw", Type: listOf(binary)}),
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func appendRandom(r *rand.Rand, c *columns.Column, t rows.Type) {
	const year = 365 * 86400e6
	raw := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(r.Uint32())
		}
		return b
	}
	if r.IntN(6) == 0 {
		c.AppendNull()
		return
	}
	switch t.Kind {
	case rows.String:
		text := ""
		for range r.IntN(5) {
			text += pick(r, "a", "1", "中", "😀", ",", ":", "|", "~", `"`, `\`, " ", "\t", "\n", "\r", "#", "=", "\ufffd")
		}
		c.AppendString(text)
	case rows.Long:
		c.AppendInt(int64(r.Uint64()) >> r.IntN(64))
	case rows.Int:
		c.AppendInt(int64(int32(r.Uint32())))
	case rows.Float:
		c.AppendFloat(float64(math.Float32frombits(r.Uint32())))
	case rows.Double:
		c.AppendFloat(pick(r, math.Float64frombits(r.Uint64()), float64(r.IntN(1e9))/1000, r.Float64(), math.Inf(-1)))
	case rows.Boolean:
		c.AppendInt(r.Int64N(2))
	case rows.Binary:
		c.AppendBytes(raw(r.IntN(5)))
	case rows.UUID:
		c.AppendBytes(raw(16))
	case rows.Fixed:
		c.AppendBytes(raw(t.Length))
	case rows.Date:
		c.AppendInt(r.Int64N(2e6) - 7e5)
	case rows.Time:
		c.AppendInt(r.Int64N(86400e6))
	case rows.Timestamp, rows.TimestampTZ:
		unit := pick[int64](r, 1, 1e3, 1e6)
		c.AppendInt((r.Int64N(400*year) - 200*year) / unit * unit)
	case rows.Decimal:
		v := decimal128.FromI64(r.Int64N(2e9) - 1e9)
		if t.Precision > 30 {
			v = v.Mul(decimal128.FromI64(r.Int64()))
		}
		c.AppendDecimal(v)
	case rows.Struct:
		for i, f := range t.Fields {
			appendRandom(r, &c.Members[i], f.Type)
		}
		c.AppendNested()
	default:
		last := len(t.Fields) - 1
		for key := range r.Int64N(3) {
			if t.Kind == rows.Map {
				c.Members[0].AppendInt(key)
			}
			appendRandom(r, &c.Members[last], t.Fields[last].Type)
		}
		c.AppendNested()
	}
}

func randomBatch(r *rand.Rand) (b rows.Batch, wanted []Column, header []string) {
	b.Schema, b.Len = &rows.Schema{}, 1+r.IntN(40)
	for i := range 1 + r.IntN(6) {
		f := rows.Field{ID: i + 1, Name: fmt.Sprint("名", i), Type: pick(r, everyType...)}
		c := &columns.New([]rows.Field{f})[0]
		for range b.Len {
			appendRandom(r, c, f.Type)
		}
		b.Schema.Fields, b.Columns = append(b.Schema.Fields, f), append(b.Columns, c.Array(f.Type))
		wanted, header = append(wanted, named(f.Name, f.Type)), append(header, f.Name)
	}
	return b, wanted, header
}

func TestRoundTrips(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		batch, wanted, header := randomBatch(r)
		w := WriteOptions{
			Format: pick(r, CSV, CSV, JSON, JSONL), Header: header, NullFormat: `\N`, Base64: true,
			Zone:     zone(t, pick(r, "UTC", "Etc/GMT-8")),
			Encoding: pick(r, "", "", "GB18030", "UTF-16", "UTF-32LE"), LineDelimiter: pick(r, "", `\r\n`),
		}
		if seed%10 == 0 {
			w.Compression = string(pick(r, codecs...))
		}
		if w.Format == CSV {
			w.FieldDelimiter, w.LineDelimiter = pick(r, "", `\t`, "::", " ", "|~|", "中"), pick(r, "", `\r\n`, `\r`,
				"~~")
		}
		file, faults := write(t, w, batch.Schema, batch, batch)
		got, err := read(ReadOptions{
			Format: w.Format, Columns: wanted, FieldDelimiter: w.FieldDelimiter, LineDelimiter: w.LineDelimiter,
			NullFormat: &w.NullFormat,
			Base64:     true, Zone: w.Zone, Encoding: w.Encoding, BlockBytes: 1 + r.IntN(300),
		}, file)
		if want := slices.Repeat(rowsOf(batch), 2); err != nil || faults != nil || !slices.Equal(got.rows, want) {
			t.Fatalf("seed %d, %+v: %v, %v, %v\n got %q\nwant %q", seed, w, err, faults, got.dirty, got.rows, want)
		}
	}
}

func TestStandardLibraryReadsWhatIsWritten(t *testing.T) {
	for seed := range uint64(200) {
		batch, _, _ := randomBatch(rand.New(rand.NewPCG(seed, 1)))
		asCSV, _ := write(t, WriteOptions{Format: CSV, Base64: true}, batch.Schema, batch)
		asJSON, _ := write(t, WriteOptions{Format: JSON}, batch.Schema, batch)
		records := must(csv.NewReader(strings.NewReader(asCSV)).ReadAll())(t)
		var objects []map[string]any
		if err := json.Unmarshal([]byte(asJSON), &objects); err != nil || len(objects) != batch.Len ||
			len(records) != batch.Len {
			t.Fatalf("seed %d: %d objects and %d records for %d rows: %v",
				seed, len(objects), len(records), batch.Len, err)
		}
		for i, f := range batch.Schema.Fields {
			for row := range batch.Len {
				if f.Type.Kind != rows.String || batch.Columns[i].IsNull(row) {
					continue
				}
				// encoding/csv turns CRLF into LF, even in quotes.
				if want := batch.Columns[i].ValueStr(row); objects[row][f.Name] != want ||
					records[row][i] != strings.ReplaceAll(want, "\r\n", "\n") {
					t.Fatalf("seed %d: got %q and %q, want %q", seed, objects[row][f.Name], records[row][i], want)
				}
			}
		}
	}
}
