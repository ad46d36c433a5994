package configs

import (
	"reflect"
	"strings"
)

// keySpec is what the tags of a struct field say about its key. The package comment describes the tags.
type keySpec struct {
	name     string
	field    reflect.StructField
	required bool
	// when is nil for a key that always applies.
	when *condition
	tags valueTags
}

// valueTags are the tags of the field that a value belongs to. They are "" for the members of lists and mappings.
type valueTags reflect.StructTag

func (t valueTags) defaultValue() string { return reflect.StructTag(t).Get("default") }

// choices returns the words that the value may be, or none if any will do.
func (t valueTags) choices() []string { return strings.Fields(reflect.StructTag(t).Get("oneOf")) }

// condition makes a key apply only if an earlier key of the same struct has one of some values.
type condition struct {
	key    string
	values []string
}

// keysOf returns the keys of a struct type in order, those of embedded structs included.
func keysOf(structType reflect.Type) []keySpec {
	var keys []keySpec
	for _, field := range reflect.VisibleFields(structType) {
		name := field.Tag.Get("yaml")
		if name == "" {
			continue
		}
		key := keySpec{name: name, field: field, required: field.Tag.Get("required") != "", tags: valueTags(field.Tag)}
		if words := strings.Fields(field.Tag.Get("when")); len(words) > 0 {
			key.when = &condition{key: words[0], values: words[1:]}
		}
		keys = append(keys, key)
	}
	return keys
}

func namesOf(keys []keySpec) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.name
	}
	return names
}
