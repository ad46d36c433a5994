package ledger

import (
	"encoding/binary"
	"io"
	"slices"
)

// entry is a table's row, or a change, as a file holds it.
type entry struct {
	header struct {
		Table, Partition       uint32
		Offset                 int64
		Flags, KeyBytes, Cells uint32
	}
	// key is the row's key as messages show it. In a table without a key, it stands for the whole row.
	key []byte
	// cells has a hash for each column, or else unchangedCell or unknownCell.
	cells []uint32
}

const (
	// unchangedCell keeps the value of the key's previous change.
	unchangedCell = iota
	// unknownCell matches any value.
	unknownCell
	// lowestHash is the least value of a hash, so that no hash equals the two above.
	lowestHash
)

// The flags of an entry. isFound marks a row of the table. The others are those of a Change.
const (
	isFound = 1 << iota
	isFirst
	isDelete
	isOptional
)

func (e *entry) appendTo(encoded []byte) []byte {
	e.header.KeyBytes = uint32(len(e.key))
	e.header.Cells = uint32(len(e.cells))
	// Values of a fixed size always encode.
	encoded, _ = binary.Append(encoded, binary.LittleEndian, &e.header)
	encoded = append(encoded, e.key...)
	encoded, _ = binary.Append(encoded, binary.LittleEndian, e.cells)
	return encoded
}

// read returns io.EOF at the end of the file. It reuses the memory of key, and not that of cells.
func (e *entry) read(from io.Reader) error {
	if err := binary.Read(from, binary.LittleEndian, &e.header); err != nil {
		return err
	}
	e.key = slices.Grow(e.key[:0], int(e.header.KeyBytes))[:e.header.KeyBytes]
	if _, err := io.ReadFull(from, e.key); err != nil {
		return err
	}
	e.cells = make([]uint32, e.header.Cells)
	return binary.Read(from, binary.LittleEndian, e.cells)
}
