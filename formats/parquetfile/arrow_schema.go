package parquetfile

import (
	"encoding/base64"
	"errors"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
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
	timestampZone = 6
)

const arrowTimestamp = 10

var errArrowSchema = errors.New("the Arrow schema in the Parquet footer is corrupt")

func hasInt96(s *schema.Schema) bool {
	for i := range s.NumColumns() {
		if s.Column(i).PhysicalType() == parquet.Types.Int96 {
			return true
		}
	}
	return false
}

// zonelessColumns returns the primitive columns that are timestamps without a zone in
// Arrow's schema, which an INT96 cannot say. Arrow's own parser is of no use here: it
// allocates for a count before reading what it counts.
func zonelessColumns(encoded string, columns int) (_ map[int]bool, err error) {
	defer contain(&err)
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errArrowSchema
	}
	// The length comes first, and since Arrow 0.15 a marker before that.
	if flatbuffers.GetInt32(message) == -1 {
		message = message[4:]
	}
	message = message[4:]

	root := flatbuffers.Table{Bytes: message, Pos: flatbuffers.GetUOffsetT(message)}
	w := arrowWalker{zoneless: map[int]bool{}, fieldsLeft: maxColumns}
	if _, err := w.fields(memberTable(root, messageHeader), schemaFields, 0); err != nil {
		return nil, err
	}
	if w.leaves != columns {
		return nil, nil // a program has changed the columns and kept the old schema
	}
	return w.zoneless, nil
}

// arrowWalker visits Arrow's fields in the order of Parquet's columns.
type arrowWalker struct {
	zoneless   map[int]bool
	leaves     int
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
		if children == 0 {
			w.zoneless[w.leaves] = isZoneless(field)
			w.leaves++
		}
	}
	return count, nil
}

func isZoneless(field flatbuffers.Table) bool {
	if field.GetByteSlot(fieldTypeKind, 0) != arrowTimestamp {
		return false
	}
	timestamp := memberTable(field, fieldType)
	zone := flatbuffers.UOffsetT(timestamp.Offset(timestampZone))
	return zone == 0 || timestamp.VectorLen(zone) == 0
}

func memberTable(parent flatbuffers.Table, slot flatbuffers.VOffsetT) (member flatbuffers.Table) {
	parent.Union(&member, flatbuffers.UOffsetT(parent.Offset(slot)))
	return member
}
