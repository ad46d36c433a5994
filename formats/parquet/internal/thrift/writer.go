package thrift

import "encoding/binary"

// Writer appends structs to Out. The fields of a struct must come in ascending order, at most 15 apart.
type Writer struct {
	Out []byte
	// lastID is the previous field of the open struct. A field's header holds the difference from it.
	lastID int
}

func (w *Writer) fieldHeader(id int, t Type) {
	w.Out = append(w.Out, byte(id-w.lastID)<<4|byte(t))
	w.lastID = id
}

// Bool appends a boolean field.
func (w *Writer) Bool(id int, v bool) {
	if v {
		w.fieldHeader(id, typeTrue)
	} else {
		w.fieldHeader(id, typeFalse)
	}
}

// I8 appends an 8-bit field.
func (w *Writer) I8(id, v int) {
	w.fieldHeader(id, typeI8)
	w.Out = append(w.Out, byte(v))
}

// I32 appends a 32-bit field or an enum.
func (w *Writer) I32(id, v int) {
	w.fieldHeader(id, I32)
	w.IntElement(int64(v))
}

// I64 appends a 64-bit field.
func (w *Writer) I64(id int, v int64) {
	w.fieldHeader(id, typeI64)
	w.IntElement(v)
}

// String appends a string or binary field.
func (w *Writer) String(id int, v string) {
	w.fieldHeader(id, Binary)
	w.StringElement(v)
}

// Struct appends a field that is a struct. fields appends the struct's own fields.
func (w *Writer) Struct(id int, fields func()) {
	w.fieldHeader(id, Struct)
	w.StructElement(fields)
}

// EmptyStruct appends a struct without fields, which is how Parquet selects most members of a union.
func (w *Writer) EmptyStruct(id int) { w.Struct(id, func() {}) }

// List starts a field that is a list. The caller then appends count elements.
func (w *Writer) List(id int, element Type, count int) {
	w.fieldHeader(id, typeList)
	if count < longList {
		w.Out = append(w.Out, byte(count)<<4|byte(element))
		return
	}
	w.Out = append(w.Out, longList<<4|byte(element))
	w.Out = binary.AppendUvarint(w.Out, uint64(count))
}

// IntElement appends an integer of a list.
func (w *Writer) IntElement(v int64) { w.Out = binary.AppendVarint(w.Out, v) }

// StringElement appends a string of a list.
func (w *Writer) StringElement(v string) {
	w.Out = binary.AppendUvarint(w.Out, uint64(len(v)))
	w.Out = append(w.Out, v...)
}

// StructElement appends a struct of a list, or the outermost struct.
func (w *Writer) StructElement(fields func()) {
	outerID := w.lastID
	w.lastID = 0
	fields()
	w.Out = append(w.Out, byte(typeStop))
	w.lastID = outerID
}
