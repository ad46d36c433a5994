package external

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// nestedTimestamps is an Arrow schema of five primitive columns, as an IPC message.
func nestedTimestamps() []byte {
	clock := &arrow.TimestampType{Unit: arrow.Nanosecond}
	var out bytes.Buffer
	must(0, ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema([]arrow.Field{
		{Name: "a", Type: arrow.MapOf(arrow.BinaryTypes.String, clock)},
		{Name: "b", Type: arrow.ListOf(arrow.FixedWidthTypes.Timestamp_ns)},
		{Name: "c", Type: arrow.FixedWidthTypes.Duration_ms},
		{Name: "d", Type: clock},
	}, nil))).Close())
	return out.Bytes()
}

func TestArrowTypes(t *testing.T) {
	got, err := parseArrowTypes(base64.StdEncoding.EncodeToString(nestedTimestamps()), 5)
	const utf8 = 5
	clock := arrowType{kind: arrowTimestamp, unit: 3}
	instant := arrowType{kind: arrowTimestamp, unit: 3, hasZone: true}
	want := []arrowType{{kind: utf8}, clock, instant, {kind: arrowDuration, unit: 1}, clock}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzArrowTypes(f *testing.F) {
	f.Add(nestedTimestamps())
	f.Fuzz(func(t *testing.T, message []byte) {
		got, err := parseArrowTypes(base64.StdEncoding.EncodeToString(message), 5)
		if err == nil && got != nil && len(got) != 5 {
			t.Fatalf("got %v", got)
		}
	})
}
