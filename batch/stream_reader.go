package batch

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

const (
	generatedBytes = 1 << 20
	maxRandomText  = 1 << 20
	alphabet       = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// streamReader makes rows up.
type streamReader struct {
	fields   *rows.Schema
	columns  []madeColumn
	rows     int64
	rowBytes int64
	progress *Progress
}

// madeColumn is a constant, or else random between two bounds.
type madeColumn struct {
	constant  arrow.Array
	low, high int64
}

func (j *Job) newStreamReader(p script.Value) reader {
	// The count is each channel's. Without a setting there is one, whatever the cores.
	count := p.Get("sliceRecordCount").Required("the number of rows for each channel").Int(0, 0, 1<<40)
	s := &streamReader{rows: j.options.Shard.Share(count * int64(max(1, j.settings.concurrent)))}
	var fields []rows.Field
	for i, item := range p.Get("column").Required(`the columns, as in [{"type": "long", "value": 1}]`).Items() {
		field := rows.Field{Name: item.Get("name").Text(), Type: readerType(item.Get("type"))}
		if field.Name == "" {
			field.Name = fmt.Sprintf("col%d", i)
		}
		var column madeColumn
		options := text.CastOptions{Pattern: item.Get("dateFormat").Text(), Zone: j.zone}
		switch value, random := item.Get("value"), item.Get("random"); {
		case value.Given():
			var err error
			if column.constant, err = constant(value.JSON(), field.Type, options); err != nil {
				value.Fail("%v", err)
			}
			item.Unused("random")
			s.rowBytes += int64(len(value.JSON()))
		case random.Blank():
			value.Fail("missing; a column needs a value or a random range")
		default:
			column = randomColumn(random, field.Type, options)
			if field.Type.Kind == rows.String || field.Type.Kind == rows.Binary {
				s.rowBytes += column.high
			}
		}
		fields, s.columns, s.rowBytes = append(fields, field), append(s.columns, column), s.rowBytes+8
	}
	s.fields = newSchema(fields)
	return s
}

func randomColumn(v script.Value, t rows.Type, options text.CastOptions) madeColumn {
	bound := func(text string) (int64, error) {
		if text = strings.TrimSpace(text); t.Kind != rows.TimestampTZ {
			return strconv.ParseInt(text, 10, 62)
		}
		moment, err := constant(text, t, options)
		if err != nil || moment.IsNull(0) {
			return 0, strconv.ErrSyntax
		}
		return rows.Values[int64](moment.Data(), 1)[0] / 1e6, nil
	}
	first, second, _ := strings.Cut(v.Text(), ",")
	low, err1 := bound(first)
	high, err2 := bound(second)
	switch kind := t.Kind; {
	case kind != rows.String && kind != rows.Binary && kind != rows.Long && kind != rows.Double && kind != rows.Boolean && kind != rows.TimestampTZ:
		v.Fail("random values are of type string, bytes, long, double, bool or date")
	case err1 != nil || err2 != nil || low > high && kind != rows.Boolean:
		v.Fail(`expected "min,max": whole numbers, or dates for a date`)
	case kind == rows.Boolean && (low < 0 || high < 0 || low+high == 0):
		v.Fail(`expected the odds of false and true, as in "1,3"`)
	case (kind == rows.String || kind == rows.Binary) && (low < 0 || high > maxRandomText):
		v.Fail("a length is from 0 to %d", maxRandomText)
	}
	return madeColumn{low: low, high: high}
}

func (s *streamReader) open(_ context.Context, r *run) (source, error) {
	opened := *s
	opened.progress = r.progress
	return &opened, nil
}

func (s *streamReader) String() string { return fmt.Sprintf("%d generated rows", s.rows) }

func (s *streamReader) schema() *rows.Schema { return s.fields }

func (s *streamReader) survey(_ context.Context, visit func(string, int64)) error {
	visit("", s.rows)
	return nil
}

func (s *streamReader) splits(context.Context) iter.Seq2[split, error] {
	read := func(_ context.Context, emit func(piece) error) error {
		step := max(1, generatedBytes/s.rowBytes)
		for before := int64(0); before < s.rows; before += step {
			if err := emit(func() (*chunk, error) { return s.generate(before, min(step, s.rows-before)), nil }); err != nil {
				return err
			}
		}
		return nil
	}
	return func(yield func(split, error) bool) {
		yield(split{memory: func(int) int64 { return 0 }, read: read}, nil)
	}
}

func (s *streamReader) generate(before, count int64) *chunk {
	batch := rows.Batch{Schema: s.fields, Len: int(count)}
	for i, field := range s.fields.Fields {
		batch.Columns = append(batch.Columns, s.columns[i].generate(field, batch.Len))
	}
	s.progress.Done.Add(count)
	return &chunk{batch: batch, object: "stream", place: numbered(before), bytes: batch.Size()}
}

func (m madeColumn) generate(field rows.Field, count int) arrow.Array {
	if m.constant != nil {
		return rows.GatherColumn(field.Type, []arrow.Array{m.constant}, make([]rows.Ref, count))
	}
	column := &columns.New([]rows.Field{field})[0]
	between := func() int64 { return m.low + rand.Int64N(m.high-m.low+1) }
	var text []byte
	for range count {
		switch field.Type.Kind {
		case rows.Long:
			column.AppendInt(between())
		case rows.TimestampTZ:
			column.AppendInt(between() * 1e6)
		case rows.Double:
			column.AppendFloat(float64(m.low) + rand.Float64()*float64(m.high-m.low))
		case rows.Boolean:
			var truth int64
			if rand.Int64N(m.low+m.high) >= m.low {
				truth = 1
			}
			column.AppendInt(truth)
		default:
			text = text[:0]
			for range between() {
				text = append(text, alphabet[rand.IntN(len(alphabet))])
			}
			column.AppendBytes(text)
		}
	}
	return column.Array(field.Type)
}
