package envelopes

import (
	"encoding/base64"

	"lakefeed/formats/json/jsonscan"
)

const placeholder = "__debezium_unavailable_value"

var (
	placeholderBase64 = base64.StdEncoding.EncodeToString([]byte(placeholder))
	placeholderHstore = `{"` + placeholder + `":"` + placeholder + `"}`
)

// placeholderUUID is the name-based UUID of the placeholder, which stands in an array of UUIDs.
const placeholderUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

// PlainPlaceholders are the placeholders that JSON can spell as a string without escapes.
func PlainPlaceholders() [2]string { return [2]string{placeholder, placeholderBase64} }

// IsPlaceholder reports whether v is what Debezium sends for a long value that PostgreSQL left out of its log because
// the value did not change. v must not be nil.
func IsPlaceholder(v jsonscan.Value) bool {
	switch n := &v[0]; {
	case n.Kind == jsonscan.String && n.Escaped:
		return len(n.Raw) == len(placeholderHstore)+4 && v.Is(placeholderHstore)
	case n.Kind == jsonscan.String:
		return string(n.Raw) == placeholder || string(n.Raw) == placeholderBase64 || string(n.Raw) == placeholderHstore
	case n.Descendants == 1 && n.Kind == jsonscan.Array:
		return IsPlaceholder(v[1:]) || v[1:].Is(placeholderUUID)
	case n.Descendants == 1: // an hstore, as an object
		return v[1].Name.Text == placeholder
	case n.Descendants == 3 && v[1].Kind == jsonscan.Array: // an hstore, as an Avro map
		return v[2:3].Is(placeholder)
	case n.Kind == jsonscan.Array && int(n.Descendants) == len(placeholder): // an array of the bytes, as integers
		for i := range len(placeholder) {
			if v[1+i].Kind != jsonscan.Integer || v[1+i].Int != int64(placeholder[i]) {
				return false
			}
		}
		return true
	}
	return false
}
