package external

import (
	"encoding/base64"
	"errors"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
)

// arrowSchemaKey holds the schema of the Arrow table that was written, as an IPC message in base64.
const arrowSchemaKey = "ARROW:schema"

// Slots of the tables in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader = 8
	schemaFields  = 6
	fieldTypeKind = 8
	fieldType     = 10
	fieldChildren = 14
	typeUnit      = 4
	timestampZone = 6
)

// Members of Arrow's union of types.
const (
	arrowDate      = 8
	arrowTime      = 9
	arrowTimestamp = 10
	arrowDuration  = 18
)

// arrowUnits are in the order of Arrow's TimeUnit.
var arrowUnits = []struct {
	name      string
	perSecond int64
}{{"seconds", 1}, {"milliseconds", 1e3}, {"microseconds", 1e6}, {"nanoseconds", 1e9}}

// arrowType is what Arrow's schema says about a primitive column. That can be more than
// Parquet's: an INT96 does not say whether it has a zone, and no annotation has seconds.
type arrowType struct {
	kind byte
	// unit is a position in arrowUnits, for times, timestamps and durations.
	unit    int16
	hasZone bool
}

var errArrowSchema = errors.New("the Arrow schema in the Parquet footer is corrupt")

// parseArrowTypes returns the type of each primitive column, or nil if their number differs from columns.
// Arrow's own parser is not used, because it allocates for a list's claimed length before it reads the elements.
func parseArrowTypes(encoded string, columns int) (_ []arrowType, err error) {
	// FlatBuffers reports an offset outside the message by panicking.
	defer func() {
		if recover() != nil {
			err = errArrowSchema
		}
	}()
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, errArrowSchema
	}
	// The length comes first, and since Arrow 0.15 a marker before that.
	if flatbuffers.GetInt32(message) == -1 {
		message = message[4:]
	}
	message = message[4:]

	root := flatbuffers.Table{Bytes: message, Pos: flatbuffers.GetUOffsetT(message)}
	w := arrowWalker{fieldsLeft: maxFields}
	if _, err := w.fields(memberTable(root, messageHeader), schemaFields, 0); err != nil {
		return nil, err
	}
	if len(w.leaves) != columns {
		return nil, nil // a program has changed the columns and kept the old schema
	}
	return w.leaves, nil
}

// arrowWalker visits Arrow's fields in the order of Parquet's columns.
type arrowWalker struct {
	leaves     []arrowType
	fieldsLeft int
}

// fields visits the list of fields in a table's slot, and returns its length.
func (w *arrowWalker) fields(parent flatbuffers.Table, slot flatbuffers.VOffsetT, depth int) (int, error) {
	list := flatbuffers.UOffsetT(parent.Offset(slot))
	if list == 0 {
		return 0, nil
	}
	count := parent.VectorLen(list)
	w.fieldsLeft -= count
	if w.fieldsLeft < 0 || depth > maxDepth {
		return 0, errArrowSchema
	}
	for i := range count {
		at := parent.Vector(list) + flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT)
		field := flatbuffers.Table{Bytes: parent.Bytes, Pos: parent.Indirect(at)}
		children, err := w.fields(field, fieldChildren, depth+1)
		if err != nil {
			return 0, err
		}
		if children > 0 {
			continue
		}
		leaf := typeOfField(field)
		if leaf.unit < 0 || int(leaf.unit) >= len(arrowUnits) {
			return 0, errArrowSchema
		}
		w.leaves = append(w.leaves, leaf)
	}
	return count, nil
}

func typeOfField(field flatbuffers.Table) arrowType {
	const seconds, milliseconds = 0, 1
	t := arrowType{kind: field.GetByteSlot(fieldTypeKind, 0)}
	switch t.kind {
	case arrowTime, arrowDuration:
		parameters := memberTable(field, fieldType)
		t.unit = parameters.GetInt16Slot(typeUnit, milliseconds)
	case arrowTimestamp:
		parameters := memberTable(field, fieldType)
		t.unit = parameters.GetInt16Slot(typeUnit, seconds)
		zone := flatbuffers.UOffsetT(parameters.Offset(timestampZone))
		t.hasZone = zone != 0 && parameters.VectorLen(zone) > 0
	}
	return t
}

func memberTable(parent flatbuffers.Table, slot flatbuffers.VOffsetT) (member flatbuffers.Table) {
	parent.Union(&member, flatbuffers.UOffsetT(parent.Offset(slot)))
	return member
}
