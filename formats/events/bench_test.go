package events_test

import (
	"fmt"
	"slices"
	"testing"

	"lakefeed/formats/events"
	"lakefeed/formats/internal/grid/gridtest"
)

// BenchmarkDecode reads chunks of 2,000 records, with the fast path and without.
func BenchmarkDecode(b *testing.B) {
	row := func(i int) string {
		return fmt.Sprintf(`{"id":%d,"price":%d.25,"paid":true,"name":"customer %d","note":null}`, i, i%977, i)
	}
	cases := []struct {
		name, format string
		value        func(i int) string
	}{
		{"flat", "json", row},
		{"nested", "json", func(i int) string { return `{"order":` + row(i) + `,"tags":["a b","c"],"sizes":[1,2,3]}` }},
		{"debezium", "debezium", func(i int) string { return debezium("u", row(i), row(i)) }},
	}
	for _, c := range cases {
		var chunk events.Chunk
		for i := range 2000 {
			value := slices.Grow([]byte(c.value(i)), 32) // the fast path needs spare capacity
			key := fmt.Appendf(nil, `{"id":%d}`, i)
			chunk.Records = append(chunk.Records, events.Record{Offset: int64(i), Key: key, Value: value})
		}
		run := func(b *testing.B) {
			tables := newMirror(events.Options{})
			decoder := newDecoder(b, events.Config{Format: c.format})
			b.ReportAllocs()
			for b.Loop() {
				result, err := decoder.Decode(chunk, tables)
				if err != nil || len(result.Rejects)+len(result.Halts) > 0 {
					b.Fatal(err, result.Rejects, result.Halts)
				}
			}
		}
		b.Run(c.name+"/fast", run)
		gridtest.Without(func() { b.Run(c.name+"/general", run) })
	}
}
