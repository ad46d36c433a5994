// Package jsonscan validates JSON and lays it out as a flat list of nodes that point into the input.
// Start at Parser.Parse, and at Value for what it returns.
//
// It exists beside the JSON libraries for speed and exactness. It learns the order of member names, so a stream of
// similar documents is read without hashing or allocating, and callers find a member's column by comparing pointers.
// It also keeps the text of every value, which exact decimals and JSON columns need. BenchmarkParse compares it with
// encoding/json, which takes over three times as long just to validate.
package jsonscan

import (
	"bytes"
	"iter"
)

// Kind is the type of a JSON value. Numbers are split by how cheaply they convert. Callers rely on the order: the kinds
// below Array are scalars.
type Kind uint8

// The kinds of value.
const (
	Null        Kind = iota
	Bool             // Int is 0 or 1
	Integer          // Int is the value
	Fraction         // Int / 10^Scale is the value; it has at most 15 digits
	OtherNumber      // it has an exponent or too many digits for those two, or is -0; read it from Raw
	String
	Array
	Object
)

// Numeric reports whether the kind is one of the three kinds of number.
func (k Kind) Numeric() bool { return Integer <= k && k <= OtherNumber }

// Node is one value, without those inside it.
type Node struct {
	// Raw is the value as written; a string's is without its quotes.
	Raw []byte
	// Name is an object member's name. A Parser sets it on every node: an element has its array's Name, and the
	// outermost value has one with an empty Text. A node that a caller builds may have none.
	Name *Name
	Int  int64
	// Descendants counts the nodes that follow and lie inside this one.
	Descendants int32
	Kind        Kind
	Scale       uint8
	Escaped     bool // Raw is a string with escapes
}

// Value is a node followed by all that it contains, in document order. A nil
// Value is an absent one, and behaves as null.
type Value []Node

// Text returns a string value that has these bytes as its content.
func Text(content []byte) Value { return Value{{Kind: String, Raw: content}} }

// Kind returns the type of the value.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return Null
	}
	return v[0].Kind
}

// Name returns the name of an object's member. It is empty for a nil Value. Node.Name describes the other cases.
func (v Value) Name() string {
	if len(v) == 0 || v[0].Name == nil {
		return ""
	}
	return v[0].Name.Text
}

// At returns the value that starts at node i.
func (v Value) At(i int) Value { return v[i : i+1+int(v[i].Descendants)] }

// Children yields an object's members or an array's elements.
func (v Value) Children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 1; i < len(v); i += 1 + int(v[i].Descendants) {
			if !yield(v.At(i)) {
				return
			}
		}
	}
}

// Len counts the children.
func (v Value) Len() int {
	n := 0
	for range v.Children() {
		n++
	}
	return n
}

// Get returns an object's member. It returns nil if there is none, or if v is not an object.
func (v Value) Get(name string) Value {
	if v.Kind() == Object {
		for member := range v.Children() {
			if member.Name() == name {
				return member
			}
		}
	}
	return nil
}

// Bytes returns a string's content, nothing for null, and any other value as
// written. The result may be part of the input.
func (v Value) Bytes() []byte {
	switch {
	case v.Kind() == Null:
		return nil
	case v[0].Escaped:
		return Unescape(nil, v[0].Raw)
	}
	return v[0].Raw
}

// Is reports whether the value is this string.
func (v Value) Is(text string) bool { return v.Kind() == String && string(v.Bytes()) == text }

// Equal reports whether two values have the same kind and the same Bytes. Strings are compared with their escapes
// resolved, and all other values as written, so 1.0 differs from 1.00.
func (v Value) Equal(other Value) bool {
	return v.Kind() == other.Kind() && bytes.Equal(v.Bytes(), other.Bytes())
}

// IsFlatObject reports whether the value is an object that holds no array or object.
func (v Value) IsFlatObject() bool {
	for i := 1; i < len(v); i++ {
		if v[i].Kind >= Array {
			return false
		}
	}
	return v.Kind() == Object
}

// HasOnlyNulls reports whether the value holds only nulls and empty containers.
func (v Value) HasOnlyNulls() bool {
	for i := range v {
		if kind := v[i].Kind; kind != Null && kind < Array {
			return false
		}
	}
	return true
}
