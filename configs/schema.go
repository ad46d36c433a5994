package configs

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// object is a JSON Schema, or a part of one.
type object = map[string]any

// Schema returns the JSON Schema (draft 7) of a configuration file, for editors. It is derived from the same types
// and tags as Load, and accepts whatever Load accepts. Of the rules between keys it has only those of the when tag.
func Schema() map[string]any {
	root := mappingSchema(reflect.TypeFor[Config]())
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "lakefeed configuration"
	root["definitions"] = scalarDefinitions()
	return root
}

// scalarDefinitions mirrors the parsers of values.go.
func scalarDefinitions() object {
	return object{
		"variable": textLike(`\$\{[A-Za-z_]\w*(:-[^}]*)?\}`),
		"text":     object{"type": []string{"string", "number", "boolean"}},
		"boolean": scalarSchema("true or false",
			object{"type": "boolean"},
			textLike(anyCase("true", "false", "yes", "no", "on", "off"))),
		"count": scalarSchema("A whole number above 0",
			object{"type": "integer", "minimum": 1},
			textLike(`^\s*\+?0*[1-9]\d*\s*$`)),
		"size": scalarSchema("A size, such as 512MiB or 1.5GiB",
			object{"type": "number", "minimum": 1},
			textLike(`^\s*[\d.]+\s*([KkMmGgTtPpEe][Ii]?)?[Bb]?\s*$`)),
		"duration": scalarSchema("A length of time with its unit, such as 500ms, 10s or 5m",
			textLike(`^\s*\+?([\d. ]+([NnUuµμMm]?[Ss]|[MmHh]))+\s*$`)),
		"startAt": scalarSchema("earliest, latest, a date, or a time such as 2026-01-31T08:00:00Z",
			object{"enum": []string{"earliest", "latest"}},
			textLike(anyCase("earliest", "latest")),
			textLike(`^\s*\d{4}-\d\d-\d\d([T ]\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d))?\s*$`)),
		"secret": scalarSchema("The secret, ${VARIABLE} or {file: PATH}",
			ref("text"),
			object{
				"type":                 "object",
				"properties":           object{"file": object{"type": "string", "minLength": 1}},
				"required":             []string{"file"},
				"additionalProperties": false,
			}),
	}
}

func ref(definition string) object   { return object{"$ref": "#/definitions/" + definition} }
func textLike(pattern string) object { return object{"type": "string", "pattern": pattern} }
func anyOf(choices ...object) object { return object{"anyOf": choices} }
func nullSchema() object             { return object{"type": "null"} }

// scalarSchema accepts any of the forms, and any text with an environment variable in it.
func scalarSchema(description string, forms ...object) object {
	return object{"description": description, "anyOf": append(forms, ref("variable"))}
}

// anyCase matches one of the words. A schema's patterns have no flag for letter case.
func anyCase(words ...string) string {
	var pattern strings.Builder
	for i, word := range words {
		if i > 0 {
			pattern.WriteByte('|')
		}
		for _, r := range word {
			if unicode.IsLetter(r) {
				fmt.Fprintf(&pattern, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
			} else {
				pattern.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
	}
	return `^\s*(` + pattern.String() + `)\s*$`
}

func valueSchema(of reflect.Type, choices []string) object {
	switch of {
	case reflect.TypeFor[Secret]():
		return ref("secret")
	case reflect.TypeFor[Size]():
		return ref("size")
	case reflect.TypeFor[time.Duration]():
		return ref("duration")
	case reflect.TypeFor[StartAt]():
		return ref("startAt")
	case reflect.TypeFor[*TLS]():
		return anyOf(mappingSchema(of.Elem()), ref("boolean"))
	case reflect.TypeFor[[]Rename]():
		of = reflect.TypeFor[map[string]string]()
	}
	switch of.Kind() {
	case reflect.Pointer:
		return valueSchema(of.Elem(), choices)
	case reflect.Struct:
		return mappingSchema(of)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": valueSchema(of.Elem(), nil)}
	case reflect.Slice:
		if of.Elem().Kind() == reflect.String {
			entry := object{"allOf": []object{ref("text")}, "minLength": 1}
			return anyOf(object{"type": "array", "items": entry}, entry)
		}
		return object{"type": "array", "items": valueSchema(of.Elem(), nil)}
	case reflect.Bool:
		return ref("boolean")
	case reflect.Int:
		return ref("count")
	}
	if len(choices) > 0 {
		// The enum is what an editor offers.
		return anyOf(object{"enum": choices}, textLike(anyCase(choices...)), ref("variable"))
	}
	return ref("text")
}

func mappingSchema(structType reflect.Type) object {
	properties := object{}
	var required []string
	var conditions []object
	for _, key := range keysOf(structType) {
		properties[key.name] = keySchema(key)
		if key.when != nil {
			conditions = append(conditions, conditionSchemas(key)...)
		} else if key.required {
			required = append(required, key.name)
		}
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	if len(conditions) > 0 {
		schema["allOf"] = conditions
	}
	return schema
}

// keySchema lets an optional key have no value, and refuses an empty value for a required one.
func keySchema(key keySpec) object {
	value := valueSchema(key.field.Type, key.tags.choices())
	schema := anyOf(value, nullSchema())
	if key.required && key.when == nil {
		schema = object{"allOf": []object{value}, "minLength": 1, "minItems": 1}
	}
	if key.tags.defaultValue() != "" {
		schema["default"] = typedDefault(key)
	}
	return schema
}

func typedDefault(key keySpec) any {
	if number, err := strconv.Atoi(key.tags.defaultValue()); err == nil {
		return number
	}
	if key.field.Type.Kind() == reflect.Bool {
		return key.tags.defaultValue() == "true"
	}
	return key.tags.defaultValue()
}

// conditionSchemas refuses a key where its when tag does not hold, and demands a required key where it does.
// If the deciding key is an environment variable, its value is not known, so neither applies.
func conditionSchemas(key keySpec) []object {
	ifDecidingKeyIs := func(value object) object {
		return object{"properties": object{key.when.key: value}, "required": []string{key.when.key}}
	}
	holds := textLike(anyCase(key.when.values...))
	schemas := []object{{
		"if":   ifDecidingKeyIs(object{"not": anyOf(holds, ref("variable"))}),
		"then": object{"properties": object{key.name: nullSchema()}},
	}}
	if key.required {
		notEmpty := object{"not": nullSchema(), "minLength": 1}
		schemas = append(schemas, object{
			"if":   ifDecidingKeyIs(holds),
			"then": object{"properties": object{key.name: notEmpty}, "required": []string{key.name}},
		})
	}
	return schemas
}
