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

type object = map[string]any

// Schema returns the JSON Schema (draft 7) of a file. It has the rules of the tags and the types, and takes every
// spelling that Load takes. Rules between keys, other than when, are left to Load.
func Schema() map[string]any {
	root := mappingSchema(reflect.TypeFor[Config]())
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "lakefeed configuration"
	variable := textLike(`\$\{[A-Za-z_]\w*(:-[^}]*)?\}`)
	root["definitions"] = object{
		"variable": variable,
		"text":     object{"type": []string{"string", "number", "boolean"}},
		"boolean":  described("true or false", object{"type": "boolean"}, textLike(anyCase("true", "false", "yes", "no", "on", "off"))),
		"count":    described("A whole number above 0", object{"type": "integer", "minimum": 1}, textLike(`^\s*\+?0*[1-9]\d*\s*$`)),
		"size": described("A size, such as 512MiB or 1.5GiB",
			object{"type": "number", "minimum": 1}, textLike(`^\s*[\d.]+\s*([KkMmGgTtPpEe][Ii]?)?[Bb]?\s*$`)),
		"duration": described("A length of time with its unit, such as 500ms, 10s or 5m", textLike(`^\s*\+?([\d. ]+([NnUuµμMm]?[Ss]|[MmHh]))+\s*$`)),
		"startAt": described("earliest, latest, a date, or a time such as 2026-01-31T08:00:00Z", object{"enum": []string{"earliest", "latest"}},
			textLike(anyCase("earliest", "latest")), textLike(`^\s*\d{4}-\d\d-\d\d([T ]\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d))?\s*$`)),
		"secret": described("The secret, ${VARIABLE} or {file: PATH}", defined("text"), object{
			"type": "object", "properties": object{"file": object{"type": "string", "minLength": 1}}, "required": []string{"file"}, "additionalProperties": false,
		}),
	}
	return root
}

func defined(name string) object     { return object{"$ref": "#/definitions/" + name} }
func textLike(pattern string) object { return object{"type": "string", "pattern": pattern} }
func anyOf(choices ...object) object { return object{"anyOf": choices} }

func described(description string, choices ...object) object {
	return object{"description": description, "anyOf": append(choices, defined("variable"))}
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
		return defined("secret")
	case reflect.TypeFor[Size]():
		return defined("size")
	case reflect.TypeFor[time.Duration]():
		return defined("duration")
	case reflect.TypeFor[StartAt]():
		return defined("startAt")
	case reflect.TypeFor[*TLS]():
		return anyOf(mappingSchema(of.Elem()), defined("boolean"))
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
			entry := object{"allOf": []object{defined("text")}, "minLength": 1}
			return anyOf(object{"type": "array", "items": entry}, entry)
		}
		return object{"type": "array", "items": valueSchema(of.Elem(), nil)}
	case reflect.Bool:
		return defined("boolean")
	case reflect.Int:
		return defined("count")
	}
	if len(choices) > 0 {
		// The enum is what an editor offers.
		return anyOf(object{"enum": choices}, textLike(anyCase(choices...)), defined("variable"))
	}
	return defined("text")
}

func mappingSchema(of reflect.Type) object {
	null := object{"type": "null"}
	properties, required, conditions := object{}, []string{}, []object{}
	fields, keys := keyedFields(of)
	for i, field := range fields {
		key, value := keys[i], valueSchema(field.Type, strings.Fields(field.Tag.Get("oneOf")))
		isRequired, when := field.Tag.Get("required") != "", strings.Fields(field.Tag.Get("when"))
		property := anyOf(value, null)
		if isRequired && len(when) == 0 {
			property, required = object{"allOf": []object{value}, "minLength": 1, "minItems": 1}, append(required, key)
		}
		if fallback := field.Tag.Get("default"); fallback != "" {
			property["default"] = fallback
			if number, err := strconv.Atoi(fallback); err == nil {
				property["default"] = number
			} else if field.Type.Kind() == reflect.Bool {
				property["default"] = fallback == "true"
			}
		}
		properties[key] = property
		if len(when) == 0 {
			continue
		}
		// Nothing follows from a word that only the environment knows.
		applies := textLike(anyCase(when[1:]...))
		conditions = append(conditions, object{
			"if":   object{"properties": object{when[0]: object{"not": anyOf(applies, defined("variable"))}}, "required": when[:1]},
			"then": object{"properties": object{key: null}},
		})
		if isRequired {
			conditions = append(conditions, object{
				"if":   object{"properties": object{when[0]: applies}, "required": when[:1]},
				"then": object{"properties": object{key: object{"not": null, "minLength": 1}}, "required": []string{key}},
			})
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
