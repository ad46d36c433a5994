package workload

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const events = 5000

func TestRecordsHaveTheStatedSizeAndFollowTheSeed(t *testing.T) {
	for size, newStream := range map[int]func(uint64) *Stream{300: Append, 600: Upsert} {
		stream := newStream(1)
		twin := newStream(1)
		other := newStream(2)
		total := 0
		for range events {
			_, value := stream.Next()
			_, twinValue := twin.Next()
			_, otherValue := other.Next()
			if !json.Valid(value) || !bytes.Equal(value, twinValue) || bytes.Equal(value, otherValue) {
				t.Fatalf("seed 1 gave %s and %s, seed 2 gave %s", value, twinValue, otherValue)
			}
			total += len(value)
		}
		if mean := total / events; mean < size*95/100 || mean > size*105/100 {
			t.Errorf("records average %d bytes, want about %d", mean, size)
		}
	}
}

// replay applies a stream's events to a map, as a check on the model that shares no code with it.
func replay(t *testing.T, stream *Stream) (rows []string, ops map[string]int) {
	table := map[string]string{}
	ops = map[string]int{}
	for range events {
		key, value := stream.Next()
		var event struct {
			Op            string
			Before, After json.RawMessage
		}
		if err := json.Unmarshal(value, &event); err != nil {
			t.Fatal(err)
		}
		if stored := table[string(key)]; event.Op != "c" && stored != string(event.Before) {
			t.Fatalf("the before image of %s is not the stored row %s", value, stored)
		}
		ops[event.Op]++
		table[string(key)] = string(event.After)
		if event.Op == "d" {
			delete(table, string(key))
		}
	}
	return slices.Collect(maps.Values(table)), ops
}

func batchOf(rows []string) iter.Seq2[arrow.RecordBatch, error] {
	var fields []arrow.Field
	for names, dataType := range map[string]arrow.DataType{
		"id customer_id quantity created_ms": arrow.PrimitiveTypes.Int64,
		"price score":                        arrow.PrimitiveTypes.Float64,
		"paid":                               arrow.FixedWidthTypes.Boolean,
		"status region channel email note":   arrow.BinaryTypes.String,
	} {
		for name := range strings.FieldsSeq(names) {
			fields = append(fields, arrow.Field{Name: name, Type: dataType, Nullable: true})
		}
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		text := strings.NewReader("[" + strings.Join(rows, ",") + "]")
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), text)
		yield(batch, err)
	}
}

func TestUpsertMix(t *testing.T) {
	_, ops := replay(t, Upsert(1))
	for op, percent := range map[string]int{"c": 60, "u": 30, "d": 10} {
		if got := ops[op] * 100 / events; got < percent-3 || got > percent+3 {
			t.Errorf("%d%% of events are %q, want about %d%%", got, op, percent)
		}
	}
}

func TestCompareAcceptsOnlyTheReplayedTable(t *testing.T) {
	stream := Upsert(1)
	rows, _ := replay(t, stream)
	if err := stream.Compare(batchOf(rows)); err != nil {
		t.Fatal(err)
	}
	edited := func(from, to string) []string {
		return append([]string{strings.Replace(rows[0], from, to, 1)}, rows[1:]...)
	}
	for want, wrong := range map[string][]string{
		"lacks 1 of":    rows[1:],
		"twice":         append([]string{rows[0]}, rows...),
		"never written": edited(`"id":`, `"id":99999`),
		"want {":        edited(`"note":"`, `"note":"x`),
		"1 nulls":       edited(`"paid"`, `"other"`),
	} {
		if err := stream.Compare(batchOf(wrong)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
