package jsonscan

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

const record = `{"id":123456,"price":77.25,"paid":true,"name":"customer 123456","city":"Hangzhou",` +
	`"at":"2026-01-31T08:00:00Z","n":42,"note":null}`

// FuzzParse compares a parser that has learnt one document's names with a new parser, and with encoding/json.
func FuzzParse(f *testing.F) {
	f.Add([]byte(record), []byte(record))
	f.Add([]byte(`{"a":1,"b":{"c":[]}}`), []byte(`{"a": -1.5e3,"b":{"d":["\u00e9\n",null]}}`))
	f.Add([]byte(`{"a":1}`), []byte(`{"a":1,"a":2}`))
	f.Fuzz(func(t *testing.T, earlier, data []byte) {
		var used Parser
		_, _ = used.Parse(earlier) // only what it learns matters
		value, err := used.Parse(data)
		if _, newErr := new(Parser).Parse(data); (err == nil) != (newErr == nil) {
			t.Fatalf("a used parser gives %v, and a new one %v", err, newErr)
		}
		if err != nil {
			return
		}
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var want any
		if err := decoder.Decode(&want); err != nil || !json.Valid(data) {
			t.Fatalf("invalid JSON was accepted: %v", err)
		}
		if got := decoded(value); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestNameOfAValueThatIsNoMember(t *testing.T) {
	for _, v := range []Value{nil, Text([]byte("a"))} {
		if got := v.Name(); got != "" {
			t.Errorf("got the name %q", got)
		}
	}
}

// decoded returns a value as encoding/json does.
func decoded(v Value) any {
	elements, members := []any{}, map[string]any{}
	for child := range v.Children() {
		element := decoded(child)
		elements = append(elements, element)
		members[child.Name()] = element
	}
	switch v.Kind() {
	case Null:
		return nil
	case Bool:
		return v[0].Int == 1
	case String:
		return string(v.Bytes())
	case Array:
		return elements
	case Object:
		return members
	}
	return json.Number(v.Bytes())
}

func BenchmarkParse(b *testing.B) {
	data := []byte(record)
	b.Run("jsonscan", func(b *testing.B) {
		var parser Parser
		for b.Loop() {
			if _, err := parser.Parse(data); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("json.Valid", func(b *testing.B) {
		for b.Loop() {
			if !json.Valid(data) {
				b.Fatal("the record is not valid")
			}
		}
	})
}
