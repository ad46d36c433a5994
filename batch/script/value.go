package script

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"lakefeed/configs"
)

// Value is a JSON value in a script, which may be absent. Its methods return no errors: they record a fault and return
// their fallback.
type Value struct {
	doc  *document
	name string
	node *hujson.Value // nil when absent
	// offset is where the value starts in the substituted text. For an absent value, it is the enclosing object's.
	offset int
}

// Fail records a fault at this place.
func (v Value) Fail(format string, args ...any) {
	v.doc.fail(v.offset, v.name+": "+fmt.Sprintf(format, args...), v.node == nil)
}

// Given reports whether the script has this value, even a blank one. null does not count.
func (v Value) Given() bool { return v.node != nil && v.node.Value.Kind() != 'n' }

// Blank reports whether the value is absent, null, "", [] or {}.
func (v Value) Blank() bool {
	if !v.Given() {
		return true
	}
	switch value := v.node.Value.(type) {
	case *hujson.Object:
		return len(value.Members) == 0
	case *hujson.Array:
		return len(value.Elements) == 0
	default:
		return string(value.(hujson.Literal)) == `""`
	}
}

// IsObject reports whether the value is in braces.
func (v Value) IsObject() bool { return v.node != nil && v.node.Value.Kind() == '{' }

// IsList reports whether the value is in brackets.
func (v Value) IsList() bool { return v.node != nil && v.node.Value.Kind() == '[' }

// Get returns an object's member, in any letter case, and makes its name known.
func (v Value) Get(name string) Value {
	member := Value{doc: v.doc, name: name, offset: v.offset}
	if !v.IsObject() {
		if !v.Blank() {
			v.Fail("expected an object in braces")
		}
		return member
	}
	asked, seen := v.doc.asked[v.node]
	if !seen {
		v.doc.objects = append(v.doc.objects, v)
	}
	if !slices.Contains(asked, name) {
		v.doc.asked[v.node] = append(asked, name)
	}
	members := v.node.Value.(*hujson.Object).Members
	for i := range members {
		if !strings.EqualFold(members[i].Name.Value.(hujson.Literal).String(), name) {
			continue
		}
		earlier := member.node
		member.node = &members[i].Value
		member.offset = members[i].Value.StartOffset
		// A parameter may be repeated with the same value, as in DataWorks' own examples.
		if earlier != nil && minimized(earlier) != minimized(member.node) {
			member.Fail("given twice, with different values")
		}
	}
	return member
}

func minimized(node *hujson.Value) string {
	clone := node.Clone()
	clone.Minimize()
	return clone.String()
}

// Required records a fault if the value is blank, saying what belongs there.
func (v Value) Required(what string) Value {
	if v.Blank() {
		v.Fail("missing; give %s", what)
	}
	return v
}

// MarkUnused accepts the named members although they have no effect. Script.Unused reports those that are set.
func (v Value) MarkUnused(names ...string) {
	for _, name := range names {
		if !v.Get(name).Blank() && !slices.Contains(v.doc.unused, name) {
			v.doc.unused = append(v.doc.unused, name)
		}
	}
}

// Items returns a list's elements. A single value counts as a list of one.
func (v Value) Items() []Value {
	if v.Blank() {
		return nil
	}
	if !v.IsList() {
		return []Value{v}
	}
	elements := v.node.Value.(*hujson.Array).Elements
	items := make([]Value, len(elements))
	for i := range elements {
		items[i] = Value{v.doc, fmt.Sprintf("%s[%d]", v.name, i), &elements[i], elements[i].StartOffset}
	}
	return items
}

// Text returns a string's content, or a number or boolean as it is spelt.
func (v Value) Text() string {
	if v.Blank() {
		return ""
	}
	literal, ok := v.node.Value.(hujson.Literal)
	if !ok {
		v.Fail("expected a single value, not a list or an object")
		return ""
	}
	return literal.String()
}

// Names returns the names of an object's members.
func (v Value) Names() (names []string) {
	if v.IsObject() {
		for _, member := range v.node.Value.(*hujson.Object).Members {
			names = append(names, member.Name.Value.(hujson.Literal).String())
		}
	} else if !v.Blank() {
		v.Fail("expected an object in braces")
	}
	return names
}

// Texts returns the text of each item.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// JSON returns a list or an object as compact JSON, and any other value as Text does.
func (v Value) JSON() string {
	if v.IsObject() || v.IsList() {
		return minimized(v.node)
	}
	return v.Text()
}

// Bool reads true or false, quoted or not.
func (v Value) Bool(fallback bool) bool {
	return v.Choice(strconv.FormatBool(fallback), "true", "false") == "true"
}

// Number reads a number within bounds, quoted or not.
func (v Value) Number(fallback, low, high float64) float64 {
	text := strings.TrimSpace(v.Text())
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(low <= n && n <= high) {
		plain := func(bound float64) string { return strconv.FormatFloat(bound, 'f', -1, 64) }
		v.Fail("expected a number from %s to %s, found %q", plain(low), plain(high), text)
		return fallback
	}
	return n
}

// Int reads a whole number within bounds, quoted or not.
func (v Value) Int(fallback, low, high int64) int64 {
	n := v.Number(float64(fallback), float64(low), float64(high))
	if n != math.Trunc(n) {
		v.Fail("expected a whole number, found %v", n)
		return fallback
	}
	return int64(n)
}

// Choice returns the choice that the value names, in any letter case.
func (v Value) Choice(fallback string, choices ...string) string {
	text := strings.TrimSpace(v.Text())
	if text == "" {
		return fallback
	}
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return choices[i]
	}
	v.Fail("%q is not one of %s", text, strings.Join(choices, ", "))
	return fallback
}

// failUnknown records each member that nobody asked for.
func (v Value) failUnknown() {
	known := v.doc.asked[v.node]
	for _, member := range v.node.Value.(*hujson.Object).Members {
		name := member.Name.Value.(hujson.Literal).String()
		if slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) }) {
			continue
		}
		hint := "the known ones are " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
		if near := configs.Nearest(name, known); near != "" {
			hint = fmt.Sprintf("did you mean %q?", near)
		}
		v.doc.fail(member.Name.StartOffset, fmt.Sprintf("unknown parameter %q; %s", name, hint), false)
	}
}
