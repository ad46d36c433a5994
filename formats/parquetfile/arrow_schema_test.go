package parquetfile

import (
	"bytes"
	"encoding/base64"
	"maps"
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
		{Name: "c", Type: arrow.PrimitiveTypes.Int64},
		{Name: "d", Type: clock},
	}, nil))).Close())
	return out.Bytes()
}

func TestZonelessColumns(t *testing.T) {
	got, err := zonelessColumns(base64.StdEncoding.EncodeToString(nestedTimestamps()), 5)
	if want := map[int]bool{0: false, 1: true, 2: false, 3: false, 4: true}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzZonelessColumns(f *testing.F) {
	f.Add(nestedTimestamps())
	f.Fuzz(func(t *testing.T, message []byte) {
		got, err := zonelessColumns(base64.StdEncoding.EncodeToString(message), 5)
		if err == nil && got != nil && len(got) != 5 {
			t.Fatalf("got %v", got)
		}
	})
}
