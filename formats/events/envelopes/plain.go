package envelopes

import (
	"errors"

	"lakefeed/formats/json/jsonscan"
)

// plain reads records that are rows themselves.
type plain struct{ deserializer }

// DeletedColumn is how Debezium's ExtractNewRecordState marks a deleted row, when it is told to rewrite deletes.
const DeletedColumn = "__deleted"

// Traits has Placeholders because ExtractNewRecordState passes them on.
func (p *plain) Traits() Traits { return Traits{Placeholders: true} }

func (p *plain) Key(key []byte) (jsonscan.Value, *Shape, error) { return p.key(key) }

func (p *plain) Read(value []byte, e *Event) error {
	row, shape, err := p.value(value)
	switch {
	case err != nil:
		return err
	case row.Kind() == jsonscan.Null && shape != nil:
		e.Op = Tombstone
	case row.Kind() != jsonscan.Object:
		return errors.New("the record is not an object; send one object for each row")
	default:
		e.Shape = shape
		readPlainRow(row, e)
	}
	return nil
}

func readPlainRow(row jsonscan.Value, e *Event) {
	deleted := row.Get(DeletedColumn)
	e.Unwrapped = deleted != nil
	e.OldRowHasDefaults = e.Unwrapped
	if deleted.Is("true") || (deleted.Kind() == jsonscan.Bool && deleted[0].Int == 1) {
		e.Op = Delete
		e.Rows = append(e.Rows, Images{Before: row})
		return
	}
	e.Op = Insert
	e.Rows = append(e.Rows, Images{After: row})
}
