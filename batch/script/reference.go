package script

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// reference is a parameter's value inside a string of the substituted text.
type reference struct {
	start, end int
	// spelling is the reference as the script has it, such as ${day}.
	spelling string
	value    string
}

// Fragment is a stretch of a string that is either the script's own text or a parameter's value.
type Fragment struct {
	Text string
	// Parameter is the reference that gave Text, or empty if Text is the script's own.
	Parameter string
}

// references returns the references anywhere inside the value, in order.
func (v Value) references() []reference {
	if v.node == nil {
		return nil
	}
	firstFrom := func(offset int) int {
		at, _ := slices.BinarySearchFunc(v.doc.references, offset, func(r reference, offset int) int {
			return cmp.Compare(r.start, offset)
		})
		return at
	}
	return v.doc.references[firstFrom(v.node.StartOffset):firstFrom(v.node.EndOffset)]
}

// Fragments returns Text, cut where parameters begin and end.
func (v Value) Fragments() []Fragment {
	text, references := v.Text(), v.references()
	if text == "" || len(references) == 0 {
		return []Fragment{{Text: text}}
	}
	literal := v.node.Value.(hujson.Literal)
	scriptText := func(start, end int) Fragment {
		escaped := literal[start-v.node.StartOffset : end-v.node.StartOffset]
		return Fragment{Text: hujson.Literal(`"` + string(escaped) + `"`).String()}
	}
	var fragments []Fragment
	next := v.node.StartOffset + 1
	for _, r := range references {
		fragments = append(fragments, scriptText(next, r.start), Fragment{Text: r.value, Parameter: r.spelling})
		next = r.end
	}
	return append(fragments, scriptText(next, v.node.EndOffset-1))
}

// RefuseEmptyParameters records a fault for each ${reference} with an empty value in the named members of an object.
// Unlike Get, it does not mark the names as known.
func (v Value) RefuseEmptyParameters(names ...string) {
	if !v.IsObject() {
		return
	}
	members := v.node.Value.(*hujson.Object).Members
	for i := range members {
		name := members[i].Name.Value.(hujson.Literal).String()
		node := &members[i].Value
		if !slices.ContainsFunc(names, func(wanted string) bool { return strings.EqualFold(wanted, name) }) {
			continue
		}
		member := Value{v.doc, name, node, node.StartOffset}
		for _, r := range member.references() {
			if strings.TrimSpace(r.value) == "" {
				member.Fail("%s is empty, so this would name another place; give it a value with -p", r.spelling)
			}
		}
	}
}
