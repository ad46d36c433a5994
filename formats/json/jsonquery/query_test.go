package jsonquery

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/theory/jsonpath"

	"lakefeed/formats/json/jsonscan"
)

const document = `{"z": 1.50, "a b": "x\"y", "big": 12345678901234567890123, "none": null, "yes": true,
	"items": [{"id": 1, "tag": "b"}, {"id": 2, "tag": "a"}, {"id": 3}], "deep": {"id": 4}}`

var matches = map[string]string{
	`$.z`:                               `[1.50]`,
	`$['a b']`:                          `["x\"y"]`,
	`$["big", "none", "yes"]`:           `[12345678901234567890123,null,true]`,
	`$.absent`:                          `[]`,
	`$.z.deeper`:                        `[]`,
	`$.items.id`:                        `[]`,
	`$.deep[0]`:                         `[]`,
	`$.items[-1]`:                       `[{"id": 3}]`,
	`$.items[2,0].id`:                   `[3,1]`,
	`$.items[::-1].id`:                  `[3,2,1]`,
	`$.items[0].*`:                      `[1,"b"]`,
	`$..id`:                             `[1,2,3,4]`,
	`$.items[?@.id > $.z].id`:           `[2,3]`,
	`$.items[?!@.tag].id`:               `[3]`,
	`$.items[?match(@.tag, "[a]")].tag`: `["a"]`,
	`$[?length(@) == 1].id`:             `[4]`,
}

func selectFrom(t *testing.T, path, text string) ([]jsonscan.Value, error) {
	t.Helper()
	query, err := Parse(path)
	if err != nil {
		return nil, err
	}
	parsed, err := new(jsonscan.Parser).Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return query.Select(parsed)
}

func TestMatchesKeepTheirOrderAndText(t *testing.T) {
	for path, want := range matches {
		found, err := selectFrom(t, path, document)
		if array := Array(found); err != nil || string(array.Bytes()) != want || array.Len() != len(found) {
			t.Errorf("%s gave %s (%v), want %s", path, array.Bytes(), err, want)
		}
	}
}

func TestRunawayPathIsRefused(t *testing.T) {
	nested := strings.Repeat("[", 60) + strings.Repeat("]", 60)
	if _, err := selectFrom(t, "$"+strings.Repeat("..*", 12), nested); err == nil {
		t.Error("got no error")
	}
}

// The library's own walk must find the same values, in any order.
func FuzzSelect(f *testing.F) {
	for path := range matches {
		f.Add(path, document)
	}
	f.Fuzz(func(t *testing.T, path, text string) {
		found, err := selectFrom(t, path, text)
		var decoded any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err != nil || decoder.Decode(&decoded) != nil {
			return
		}
		var got, want []string
		for _, v := range found {
			spelt, _ := json.Marshal(toGoValue(v))
			got = append(got, string(spelt))
		}
		for _, v := range jsonpath.MustParse(path).Select(decoded) {
			spelt, _ := json.Marshal(v)
			want = append(want, string(spelt))
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
