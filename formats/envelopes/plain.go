package envelopes

import (
	"errors"

	"lakefeed/formats/jsonscan"
)

// plain reads records that are rows themselves.
type plain struct{ payloads }

func (p *plain) Traits() Traits { return Traits{} }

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
		e.Op, e.Shape, e.Rows = Insert, shape, append(e.Rows, Images{After: row})
	}
	return nil
}
