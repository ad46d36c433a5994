package configs

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"
)

// maxValues limits the work that a small file can cause with aliases of aliases.
const maxValues = 500_000

// decoder fills a Config from a tree of nodes. It is used in place of the YAML library's, so that errors name the
// line and the remedy, never quote a secret, and so that environment variables are expanded after parsing.
//
// Its methods take the value to fill, the node, and the node's path, such as pipelines[0].lake.
type decoder struct {
	*Config
	variables variables
	// valueCount counts towards maxValues.
	valueCount int
}

func (c *Config) decode(text []byte) error {
	d := decoder{Config: c}
	root, err := readTree(c.file, d.variables.insertPlaceholders(string(text)))
	if err != nil {
		return err
	}
	return d.fill(reflect.ValueOf(c).Elem(), root, "", "")
}

// errorAt is Errorf for a node that fill has not seen, so that its line is not in lines.
func (d *decoder) errorAt(n node, path, format string, args ...any) error {
	return &Error{File: d.file, Line: n.line, Path: path, Cause: fmt.Sprintf(format, args...)}
}

// fill decodes a node into a value. It is also called for an absent key, so that defaults apply at every depth.
func (d *decoder) fill(to reflect.Value, n node, path string, tags valueTags) error {
	d.valueCount++
	if d.valueCount > maxValues {
		return d.Errorf("", "its aliases expand to more than %d values", maxValues)
	}
	// A key without a value that takes its default counts as absent, so the new node has no line.
	if n.kind == nullNode && tags.defaultValue() != "" {
		n = node{kind: scalarNode, text: tags.defaultValue()}
	}
	if n.line > 0 && path != "" {
		d.lines[path] = n.line
	}
	switch kind := to.Kind(); {
	case kind == reflect.Struct && to.Type() != reflect.TypeFor[StartAt]():
		return d.fillStruct(to, n, path)
	case kind == reflect.Pointer:
		return d.fillPointer(to, n, path)
	case n.kind == nullNode:
		return nil
	case kind == reflect.Map:
		return d.fillMap(to, n, path)
	case to.Type() == reflect.TypeFor[[]Rename]():
		return d.fillRenames(to.Addr().Interface().(*[]Rename), n, path)
	case kind == reflect.Slice:
		return d.fillList(to, n, path)
	case to.Type() == reflect.TypeFor[Secret]() && n.kind == mapNode:
		return d.fillSecret(to, n, path)
	case n.kind != scalarNode:
		return d.Errorf(path, "expected a single value; quote one that has brackets, braces or a colon")
	}
	text, err := d.variables.expand(n.text)
	if err == nil {
		err = setScalar(to, text, tags.choices())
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
		*to, err = parseChoice(trimmed, choices)
	}
	return err
}

// parseChoice returns the choice that text is in any letter case, or text itself if there are no choices.
func parseChoice(text string, choices []string) (string, error) {
	if len(choices) == 0 {
		return text, nil
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, text) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%q is not supported; use %s", text, strings.Join(choices, ", "))
}

// fillSecret reads a secret that is given as {file: PATH}.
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
	// A regular file is remembered, so that a rotated secret can be read again. A pipe can be read only once.
	if info, err := os.Stat(from.File); err == nil && info.Mode().IsRegular() {
		d.secretFiles[path] = from.File
	}
	to.SetString(string(secret))
	return nil
}

func (d *decoder) fillPointer(to reflect.Value, n node, path string) error {
	// The key tls may also be a boolean or have no value. Only false turns TLS off.
	isGiven := n.line > 0
	if to.Type() == reflect.TypeFor[*TLS]() && isGiven && (n.kind == nullNode || n.kind == scalarNode) {
		enabled := true
		if err := d.fill(reflect.ValueOf(&enabled).Elem(), n, path, ""); err != nil || !enabled {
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

func childPath(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func (d *decoder) fillStruct(to reflect.Value, n node, path string) error {
	keys := keysOf(to.Type())
	names := namesOf(keys)
	if n.kind != mapNode && n.kind != nullNode {
		return d.Errorf(path, "expected a mapping with keys among %s", strings.Join(names, ", "))
	}
	given := map[string]node{}
	for _, child := range n.children {
		if !slices.Contains(names, child.key) {
			return d.unknownKeyError(child, path, names)
		}
		given[child.key] = child
	}
	filled := map[string]reflect.Value{}
	for _, key := range keys {
		child := given[key.name]
		filled[key.name] = to.FieldByIndex(key.field.Index)
		applies := key.when == nil || slices.Contains(key.when.values, filled[key.when.key].String())
		if applies {
			if err := d.fillKey(filled[key.name], child, path, key); err != nil {
				return err
			}
		} else if child.kind != nullNode {
			return d.errorAt(child, childPath(path, key.name),
				"it is only for the %s %s", key.when.key, strings.Join(key.when.values, ", "))
		}
	}
	return nil
}

// fillKey fills one field of the struct at structPath.
func (d *decoder) fillKey(to reflect.Value, n node, structPath string, key keySpec) error {
	if key.required && n.kind == nullNode {
		return d.Errorf(structPath, "%s is missing", key.name)
	}
	path := childPath(structPath, key.name)
	if err := d.fill(to, n, path, key.tags); err != nil {
		return err
	}
	isEmpty := (to.Kind() == reflect.String || to.Kind() == reflect.Slice) && to.Len() == 0
	if key.required && isEmpty {
		return d.Errorf(path, "it is empty")
	}
	return nil
}

// unknownKeyError takes care not to quote a secret, which a typing mistake can turn into a key. That happens if the
// space after a colon is missing, and after an unquoted comma in braces, which leaves a key without a value.
func (d *decoder) unknownKeyError(child node, path string, known []string) error {
	key, _, hasColon := strings.Cut(child.key, ":")
	nearest := Nearest(key, known)
	knownList := strings.Join(known, ", ")
	switch {
	case hasColon && nearest != "":
		return d.errorAt(child, path, "put a space after the colon of %s", nearest)
	case child.kind == nullNode:
		return d.errorAt(child, path,
			"an unknown key without a value; quote a value that has a comma. The keys here are %s", knownList)
	case nearest != "":
		return d.errorAt(child, path, "unknown key %q; did you mean %s?", key, nearest)
	default:
		return d.errorAt(child, path, "unknown key %q; the keys here are %s", key, knownList)
	}
}

func (d *decoder) fillMap(to reflect.Value, n node, path string) error {
	to.Set(reflect.MakeMap(to.Type()))
	return d.readEntries(n, path, to.Type().Elem(), func(key string, value reflect.Value) {
		to.SetMapIndex(reflect.ValueOf(key), value)
	})
}

// fillRenames reads a mapping into a list, which keeps its order.
func (d *decoder) fillRenames(to *[]Rename, n node, path string) error {
	return d.readEntries(n, path, reflect.TypeFor[string](), func(key string, value reflect.Value) {
		*to = append(*to, Rename{From: key, To: value.String()})
	})
}

// readEntries decodes the entries of a mapping whose keys the user chooses, and passes them to add in order.
func (d *decoder) readEntries(
	n node, path string, valueType reflect.Type, add func(key string, value reflect.Value),
) error {
	if n.kind != mapNode {
		return d.Errorf(path, "expected a mapping, as in {name: value}")
	}
	for _, child := range n.children {
		key, err := d.variables.expand(child.key)
		if err != nil {
			return d.Errorf(path, "%v", err)
		}
		if child.kind == nullNode {
			return d.errorAt(child, path,
				`an entry has no value; quote a value that has a comma, as in "decimal(10,2)"`)
		}
		value := reflect.New(valueType).Elem()
		if err := d.fill(value, child, childPath(path, key), ""); err != nil {
			return err
		}
		add(key, value)
	}
	return nil
}

// fillList also takes a single scalar for a list of strings, and splits that at its commas.
func (d *decoder) fillList(to reflect.Value, n node, path string) error {
	holdsStrings := to.Type().Elem().Kind() == reflect.String
	items := n.children
	if n.kind == scalarNode && holdsStrings {
		items = []node{n}
	} else if n.kind != listNode {
		return d.Errorf(path, "expected a list; start each entry with a dash")
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		if err := d.fill(to.Index(i), item, itemPath, ""); err != nil {
			return err
		}
		if holdsStrings && to.Index(i).Len() == 0 {
			return d.Errorf(itemPath, "it is empty")
		}
	}
	if holdsStrings {
		texts := splitOutsideParentheses(to.Interface().([]string), n.kind == scalarNode)
		to.Set(reflect.ValueOf(texts))
	}
	return nil
}

// splitOutsideParentheses returns a list's items such that only commas outside parentheses separate them. YAML splits
// [bucket(16, id)] in two, and the halves are joined again. If isScalar, items holds one text that is yet to be split.
// The result is trimmed, and has no empty items.
func splitOutsideParentheses(items []string, isScalar bool) []string {
	if isScalar {
		items = strings.Split(items[0], ",")
	}
	joined := []string{}
	for _, item := range items {
		item = strings.TrimSpace(item)
		last := len(joined) - 1
		if last >= 0 && strings.Count(joined[last], "(") > strings.Count(joined[last], ")") {
			joined[last] += ", " + item
		} else if item != "" {
			joined = append(joined, item)
		}
	}
	return joined
}
