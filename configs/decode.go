package configs

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"
)

// maxValues stops aliases from blowing a small file up.
const maxValues = 500_000

// decoder fills a Config from its tags.
type decoder struct {
	*Config
	variables variables
	values    int
}

func (c *Config) decode(text []byte) error {
	d := decoder{Config: c}
	root, err := readTree(c.file, d.variables.hide(string(text)))
	if err != nil {
		return err
	}
	return d.fill(reflect.ValueOf(c).Elem(), root, "", "")
}

func (d *decoder) fill(to reflect.Value, n node, path string, tag reflect.StructTag) error {
	if d.values++; d.values > maxValues {
		return d.Errorf("", "its aliases expand to more than %d values", maxValues)
	}
	if n.line > 0 && path != "" {
		d.lines[path] = n.line
	}
	if fallback := tag.Get("default"); n.kind == nullNode && fallback != "" {
		n = node{kind: scalarNode, text: fallback}
	}
	switch kind := to.Kind(); {
	case kind == reflect.Struct && to.Type() != reflect.TypeFor[StartAt]():
		return d.fillStruct(to, n, path)
	case kind == reflect.Pointer:
		return d.fillPointer(to, n, path)
	case n.kind == nullNode:
		return nil
	case kind == reflect.Map || to.Type() == reflect.TypeFor[[]Rename]():
		return d.fillMap(to, n, path)
	case kind == reflect.Slice:
		return d.fillList(to, n, path)
	case to.Type() == reflect.TypeFor[Secret]() && n.kind == mapNode:
		return d.fillSecret(to, n, path)
	case n.kind != scalarNode:
		return d.Errorf(path, "expected a single value; quote one that has brackets, braces or a colon")
	}
	text, err := d.variables.expand(n.text)
	if err == nil {
		err = setScalar(to, text, strings.Fields(tag.Get("oneOf")))
	}
	if err != nil {
		return d.Errorf(path, "%v", err)
	}
	return nil
}

func setScalar(to reflect.Value, text string, choices []string) (err error) {
	trimmed := strings.TrimSpace(text)
	switch to := to.Addr().Interface().(type) {
	case *Secret:
		*to = Secret(text)
	case *Size:
		*to, err = parseSize(trimmed)
	case *time.Duration:
		*to, err = parseDuration(trimmed)
	case *int:
		*to, err = parseCount(trimmed)
	case *bool:
		*to, err = parseBool(trimmed)
	case *StartAt:
		*to, err = parseStartAt(trimmed)
	case *string:
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, trimmed) }); i >= 0 {
			trimmed = choices[i]
		} else if len(choices) > 0 {
			err = fmt.Errorf("%q is not supported; use %s", trimmed, strings.Join(choices, ", "))
		}
		*to = trimmed
	}
	return err
}

func (d *decoder) fillSecret(to reflect.Value, n node, path string) error {
	// Any other mapping may be a secret with braces, whose parts an error must not quote.
	if len(n.children) != 1 || n.children[0].key != "file" {
		return d.Errorf(path, "expected the secret, or {file: PATH}; quote a secret that has braces or a colon")
	}
	var from secretFile
	if err := d.fillStruct(reflect.ValueOf(&from).Elem(), n, path); err != nil {
		return err
	}
	secret, err := readSecret(from.File)
	if err != nil {
		return d.Errorf(path, "%v", err)
	}
	// A pipe can be read only once.
	if info, err := os.Stat(from.File); err == nil && info.Mode().IsRegular() {
		d.secretFiles[path] = from.File
	}
	to.SetString(string(secret))
	return nil
}

func (d *decoder) fillPointer(to reflect.Value, n node, path string) error {
	// Whoever writes the key tls wants encryption, unless they say false.
	if to.Type() == reflect.TypeFor[*TLS]() && n.line > 0 && n.kind <= scalarNode {
		on := true
		if err := d.fill(reflect.ValueOf(&on).Elem(), n, path, ""); err != nil || !on {
			return err
		}
		n = node{kind: mapNode}
	}
	if n.kind == nullNode {
		return nil
	}
	to.Set(reflect.New(to.Type().Elem()))
	return d.fill(to.Elem(), n, path, "")
}

func below(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func keyedFields(of reflect.Type) (fields []reflect.StructField, keys []string) {
	for _, field := range reflect.VisibleFields(of) {
		if key := field.Tag.Get("yaml"); key != "" {
			fields, keys = append(fields, field), append(keys, key)
		}
	}
	return fields, keys
}

func (d *decoder) fillStruct(to reflect.Value, n node, path string) error {
	fields, keys := keyedFields(to.Type())
	if n.kind != mapNode && n.kind != nullNode {
		return d.Errorf(path, "expected a mapping with keys among %s", strings.Join(keys, ", "))
	}
	given := map[string]node{}
	for _, child := range n.children {
		if given[child.key] = child; !slices.Contains(keys, child.key) {
			return d.unknownKey(child, path, keys)
		}
	}
	for i, field := range fields {
		value, at := to.FieldByIndex(field.Index), below(path, keys[i])
		if when := strings.Fields(field.Tag.Get("when")); len(when) > 0 {
			if word := to.FieldByIndex(fields[slices.Index(keys, when[0])].Index).String(); !slices.Contains(when[1:], word) {
				if child := given[keys[i]]; child.kind != nullNode {
					return &Error{File: d.file, Line: child.line, Path: at, Cause: fmt.Sprintf("it is only for the %s %s", when[0], strings.Join(when[1:], ", "))}
				}
				continue
			}
		}
		isRequired := field.Tag.Get("required") != ""
		if isRequired && given[keys[i]].kind == nullNode {
			return d.Errorf(path, "%s is missing", keys[i])
		}
		if err := d.fill(value, given[keys[i]], at, field.Tag); err != nil {
			return err
		}
		if kind := value.Kind(); isRequired && (kind == reflect.String || kind == reflect.Slice) && value.Len() == 0 {
			return d.Errorf(at, "it is empty")
		}
	}
	return nil
}

func (d *decoder) unknownKey(child node, path string, keys []string) error {
	// Without its space, or after an unquoted comma, a secret becomes part of a key.
	key, _, glued := strings.Cut(child.key, ":")
	cause := fmt.Sprintf("unknown key %q; the keys here are %s", key, strings.Join(keys, ", "))
	if nearest := Nearest(key, keys); glued && nearest != "" {
		cause = fmt.Sprintf("put a space after the colon of %s", nearest)
	} else if child.kind == nullNode {
		cause = "an unknown key without a value; quote a value that has a comma. The keys here are " + strings.Join(keys, ", ")
	} else if nearest != "" {
		cause = fmt.Sprintf("unknown key %q; did you mean %s?", key, nearest)
	}
	return &Error{File: d.file, Line: child.line, Path: path, Cause: cause}
}

func (d *decoder) fillMap(to reflect.Value, n node, path string) error {
	if n.kind != mapNode {
		return d.Errorf(path, "expected a mapping, as in {name: value}")
	}
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	}
	for _, child := range n.children {
		key, err := d.variables.expand(child.key)
		if err != nil {
			return d.Errorf(path, "%v", err)
		}
		rename := Rename{From: key}
		value := reflect.ValueOf(&rename.To).Elem()
		if to.Kind() == reflect.Map {
			value = reflect.New(to.Type().Elem()).Elem()
		}
		if child.kind == nullNode {
			return &Error{File: d.file, Line: child.line, Path: path, Cause: `an entry has no value; quote a value that has a comma, as in "decimal(10,2)"`}
		}
		if err := d.fill(value, child, below(path, key), ""); err != nil {
			return err
		}
		if to.Kind() == reflect.Map {
			to.SetMapIndex(reflect.ValueOf(key), value)
		} else {
			to.Set(reflect.Append(to, reflect.ValueOf(rename)))
		}
	}
	return nil
}

func (d *decoder) fillList(to reflect.Value, n node, path string) error {
	items := n.children
	ofText := to.Type().Elem().Kind() == reflect.String
	if n.kind == scalarNode && ofText {
		items = []node{n}
	} else if n.kind != listNode {
		return d.Errorf(path, "expected a list; start each entry with a dash")
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		at := fmt.Sprintf("%s[%d]", path, i)
		if err := d.fill(to.Index(i), item, at, ""); err != nil {
			return err
		}
		if ofText && to.Index(i).Len() == 0 {
			return d.Errorf(at, "it is empty")
		}
	}
	if ofText {
		to.Set(reflect.ValueOf(splitOutsideBrackets(to.Interface().([]string), n.kind == scalarNode)))
	}
	return nil
}

// splitOutsideBrackets joins what YAML cut at the comma of bucket(16, id), and
// cuts a single value at its other commas.
func splitOutsideBrackets(items []string, single bool) []string {
	if single {
		items = strings.Split(items[0], ",")
	}
	out := []string{}
	for _, item := range items {
		item = strings.TrimSpace(item)
		if last := len(out) - 1; last >= 0 && strings.Count(out[last], "(") > strings.Count(out[last], ")") {
			out[last] += ", " + item
		} else if item != "" {
			out = append(out, item)
		}
	}
	return out
}
