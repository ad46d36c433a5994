package catalogs

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
)

func encode(t testing.TB, r record) []byte {
	var encoded bytes.Buffer
	out := binaryProtocol(nil, &encoded)
	if err := r.Write(t.Context(), out); err != nil || out.Flush(t.Context()) != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func decode(t testing.TB, encoded []byte) (record, error) {
	r := record{}
	return r, r.Read(t.Context(), binaryProtocol(bytes.NewReader(encoded), nil))
}

var everyType = record{
	1: true, 2: int8(-1), 3: int16(2), 4: int32(3), 5: int64(4), 6: 0.5, 7: "text",
	8: listOf(thrift.STRUCT, record{1: mapOf(map[string]string{"a": "b"})}), 300: listOf[string](thrift.STRING),
}

func TestUnknownFieldsSurviveARoundTrip(t *testing.T) {
	if got, err := decode(t, encode(t, everyType)); err != nil || !reflect.DeepEqual(got, everyType) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestDeepAnswersAreRefused(t *testing.T) {
	deep := record{}
	for range maxThriftDepth + 1 {
		deep = record{1: deep}
	}
	if _, err := decode(t, encode(t, deep)); err == nil {
		t.Fatal("it was read")
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(encode(f, everyType))
	f.Fuzz(func(t *testing.T, input []byte) {
		first, err := decode(t, input)
		if err != nil {
			return
		}
		encoded := encode(t, first)
		if second, err := decode(t, encoded); err != nil || !bytes.Equal(encode(t, second), encoded) {
			t.Fatalf("%v changed to %v: %v", first, second, err)
		}
	})
}
