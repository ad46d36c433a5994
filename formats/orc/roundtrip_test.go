package orc

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			declared, batches := g.table()
			file := write(t, declared, compressions[seed%5], []int64{1, 20_000, stripeBytes}[seed%3], batches...)
			r := open(t, file)
			got, want := fmt.Sprint(r.Columns()), fmt.Sprint(declared)
			if got != want || !r.Schema().Equal(Schema(declared)) {
				t.Fatalf("got columns %s, want %s", got, want)
			}
			sameLines(t, lines(mustRead(t, r)), lines(batches))

			positions := g.Perm(len(declared))[:g.IntN(len(declared)+1)]
			var ids []int
			for _, at := range positions {
				ids = append(ids, r.Schema().Fields[at].ID)
			}
			var projected []rows.Batch
			for stripe := range r.Stripes() {
				for batch, err := range r.Read(stripe, positions) {
					projected = append(projected, must(batch, err))
				}
			}
			for i := range batches {
				batches[i] = rows.Conform(batches[i], r.Schema().Project(ids))
			}
			sameLines(t, lines(projected), lines(batches))
		})
	}
}

type generator struct{ *rand.Rand }

func (g generator) table() ([]Column, []rows.Batch) {
	declared := g.members(1+g.IntN(6), true, 0)
	batches := make([]rows.Batch, g.IntN(4))
	for i := range batches {
		batches[i] = g.batch(declared, []int{0, 1, 9, 700, 700, 9000}[g.IntN(6)])
	}
	return declared, batches
}

func (g generator) batch(declared []Column, n int) rows.Batch {
	batch := rows.Batch{Schema: Schema(declared), Len: n}
	builders := columns.New(batch.Schema.Fields)
	for i, c := range declared {
		add := g.values(c.Type, &builders[i], true)
		for range n {
			add()
		}
		batch.Columns = append(batch.Columns, builders[i].Array(batch.Schema.Fields[i].Type))
	}
	return batch
}

func (g generator) members(n int, named bool, depth int) []Column {
	members := make([]Column, n)
	for i := range members {
		members[i].Type = g.anyType(depth)
		if named {
			members[i].Name = fmt.Sprint("列", i)
		}
	}
	return members
}

func (g generator) anyType(depth int) Type {
	switch t := (Type{Kind: Kind(g.IntN(len(kinds)))}); {
	case t.Kind == Union || depth > 2 && kinds[t.Kind].rows >= rows.Struct:
		return g.anyType(depth)
	case t.Kind == Decimal:
		t.Precision = 1 + g.IntN(maxPrecision)
		t.Scale = g.IntN(t.Precision + 1)
		return t
	case t.Kind == Varchar || t.Kind == Char:
		t.Length = 1 + g.IntN(20)
		return t
	default:
		t.Members = g.members(map[Kind]int{Array: 1, Map: 2, Struct: 1 + g.IntN(3)}[t.Kind], t.Kind == Struct, depth+1)
		return t
	}
}

// integers mixes the stretches that the encoder tells apart: repeats, steps, drifts and noise.
func (g generator) integers() func() int64 {
	var value, step int64
	var left, mode, shift int
	return func() int64 {
		left--
		if left < 0 {
			left, mode, shift = g.IntN(1<<g.IntN(11)), g.IntN(6), g.IntN(64)
			value, step = g.Int64()<<1>>g.IntN(64), g.Int64()<<1>>shift
		}
		switch mode {
		case 1:
			value += step
		case 2:
			value += g.Int64() >> shift * (step>>63 | 1)
		case 3:
			value = int64(g.Uint64()) >> shift
		case 4:
			value = []int64{math.MinInt64, math.MaxInt64, 0, -1}[g.IntN(4)]
		}
		return value
	}
}

func (g generator) values(t Type, to *columns.Column, nullable bool) func() {
	next, nulls := g.integers(), []float64{0, 0, 0.001, 0.3, 1}[g.IntN(5)]
	members := make([]func(), len(t.Members))
	for i, m := range t.Members {
		members[i] = g.values(m.Type, &to.Members[i], t.Kind != Map || i > 0)
	}
	unique := g.IntN(3) == 0
	return func() {
		if nullable && g.Float64() < nulls {
			to.AppendNull()
			return
		}
		v := next()
		if unique {
			v = int64(g.Uint64())
		}
		switch t.Kind {
		case Array, Map, Struct:
			for range map[bool]int64{true: 1, false: v & 3}[t.Kind == Struct] {
				for _, add := range members {
					add()
				}
			}
			to.AppendNested()
		default:
			appendScalar(to, t, v)
		}
	}
}

func appendScalar(to *columns.Column, t Type, v int64) {
	switch t.Kind {
	case Boolean:
		to.AppendInt(v & 1)
	case TinyInt:
		to.AppendInt(int64(int8(v)))
	case SmallInt:
		to.AppendInt(int64(int16(v)))
	case Int:
		to.AppendInt(int64(int32(v)))
	case BigInt:
		to.AppendInt(v)
	case Date:
		to.AppendInt(v % 700_000)
	case Float:
		to.AppendFloat(float64(math.Float32frombits(uint32(v))))
	case Double:
		to.AppendFloat(math.Float64frombits(uint64(v)))
	case Decimal:
		_, rest := decimal128.New(v>>1, uint64(v)).Div(decimal128.GetScaleMultiplier(t.Precision))
		to.AppendDecimal(rest)
	case Timestamp, Instant:
		v %= 9e15
		if v < 0 && v > -1e6 {
			v = -v
		}
		to.AppendInt(v)
	case Binary:
		to.AppendBytes(packed(uint64(v))[1:])
	default:
		text := []rune(fmt.Sprintf("%x数据%s", v, strings.Repeat(" ", 20)))
		lengths := map[Kind]int{String: int(v & 15), Varchar: min(t.Length, int(v&15)), Char: t.Length}
		to.AppendString(string(text[:lengths[t.Kind]]))
	}
}
