package stream

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

const (
	maxRandomText = 1 << 20
	alphabet      = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

var randomKinds = []rows.Kind{rows.String, rows.Binary, rows.Long, rows.Double, rows.Boolean, rows.TimestampTZ}

// generator makes the values of one column: a constant, or else random ones.
type generator struct {
	constant arrow.Array
	// low and high bound a number, a time in seconds, or the length of a text. For a boolean they are the odds of
	// false and of true.
	low, high int64
	// textBytes is the length of the constant's spelling, or of the longest random text.
	textBytes int64
}

// readGenerator reads an entry of the reader's column list.
func readGenerator(item script.Value, t rows.Type, zone *time.Location) generator {
	options := text.CastOptions{Pattern: item.Get("dateFormat").Text(), Zone: zone}
	value := item.Get("value")
	random := item.Get("random")
	switch {
	case value.Given():
		constant, err := flow.Constant(value.JSON(), t, options)
		if err != nil {
			value.Fail("%v", err)
		}
		item.MarkUnused("random")
		return generator{constant: constant, textBytes: int64(len(value.JSON()))}
	case random.Blank():
		value.Fail("missing; a column needs a value or a random range")
		return generator{}
	default:
		return readRandom(random, t, options)
	}
}

// readRandom reads a range such as "1,10".
func readRandom(v script.Value, t rows.Type, options text.CastOptions) generator {
	first, second, _ := strings.Cut(v.Text(), ",")
	low, lowErr := parseBound(first, t, options)
	high, highErr := parseBound(second, t, options)
	isText := t.Kind == rows.String || t.Kind == rows.Binary
	switch {
	case !slices.Contains(randomKinds, t.Kind):
		v.Fail("random values are of type string, bytes, long, double, bool or date")
	case lowErr != nil || highErr != nil || (low > high && t.Kind != rows.Boolean):
		v.Fail(`expected "min,max": whole numbers, or dates for a date`)
	case t.Kind == rows.Boolean && (low < 0 || high < 0 || low+high == 0):
		v.Fail(`expected the odds of false and true, as in "1,3"`)
	case isText && (low < 0 || high > maxRandomText):
		v.Fail("a length is from 0 to %d", maxRandomText)
	}
	g := generator{low: low, high: high}
	if isText {
		g.textBytes = high
	}
	return g
}

func parseBound(bound string, t rows.Type, options text.CastOptions) (int64, error) {
	bound = strings.TrimSpace(bound)
	if t.Kind != rows.TimestampTZ {
		// With 62 bits, the sum and the difference of two bounds cannot overflow.
		return strconv.ParseInt(bound, 10, 62)
	}
	instant, err := flow.Constant(bound, t, options)
	if err != nil || instant.IsNull(0) {
		return 0, strconv.ErrSyntax
	}
	return rows.Values[int64](instant.Data(), 1)[0] / 1e6, nil
}

func (g generator) generate(field rows.Field, count int) arrow.Array {
	if g.constant != nil {
		return flow.Repeat(g.constant, field.Type, count)
	}
	column := &columns.New([]rows.Field{field})[0]
	var letters []byte
	for range count {
		switch field.Type.Kind {
		case rows.Long:
			column.AppendInt(g.randomInRange())
		case rows.TimestampTZ:
			column.AppendInt(g.randomInRange() * 1e6)
		case rows.Double:
			column.AppendFloat(float64(g.low) + rand.Float64()*float64(g.high-g.low))
		case rows.Boolean:
			var truth int64
			if rand.Int64N(g.low+g.high) >= g.low {
				truth = 1
			}
			column.AppendInt(truth)
		default:
			letters = letters[:0]
			for range g.randomInRange() {
				letters = append(letters, alphabet[rand.IntN(len(alphabet))])
			}
			column.AppendBytes(letters)
		}
	}
	return column.Array(field.Type)
}

// randomInRange returns a random number from low to high, both included.
func (g generator) randomInRange() int64 { return g.low + rand.Int64N(g.high-g.low+1) }
