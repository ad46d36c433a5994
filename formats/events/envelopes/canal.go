package envelopes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// canal reads Canal's flat messages.
type canal struct {
	jsonEnvelope
	shapes shapeCache
}

func (c *canal) Read(value []byte, e *Event) error {
	v, err := c.parse(value)
	if err != nil {
		return err
	}
	isCanal := v.Get("type") != nil && (v.Get("isDdl") != nil || v.Get("data").Kind() == jsonscan.Array)
	if !isCanal {
		return wrongFormat("Canal", "type and list of data")
	}
	e.Database = v.Get("database").Bytes()
	e.Table = v.Get("table").Bytes()
	e.KeyNames = v.Get("pkNames")
	e.Time = integerOrZero(v.Get("es"))
	switch kind := strings.ToUpper(string(v.Get("type").Bytes())); kind {
	case "INSERT", "INIT":
		e.Op = Insert
	case "UPDATE":
		e.Op = Update
	case "DELETE":
		e.Op = Delete
	case "TRUNCATE":
		e.Op = Truncate
		return nil
	default:
		if v.Get("data").Len() > 0 {
			return fmt.Errorf("unknown type %.20q", kind)
		}
		if v.Get("isDdl").Kind() == jsonscan.Bool && v.Get("isDdl")[0].Int == 1 {
			e.readDDL(string(v.Get("sql").Bytes()))
		}
		return nil
	}
	if types := v.Get("mysqlType"); types.Kind() == jsonscan.Object {
		e.Shape, _ = c.shapes.get(types[0].Raw, func() (*Shape, error) { return canalShape(types), nil })
	}
	return readCanalRows(v.Get("data"), v.Get("old"), e)
}

// canalShape reads mysqlType, which has each column's MySQL type.
func canalShape(types jsonscan.Value) *Shape {
	s := nestedShape(rows.Struct)
	for column := range types.Children() {
		s.Members = append(s.Members, Member{column.Name(), mysqlShape(string(column.Bytes()))})
	}
	return s
}

// readCanalRows reads a message's rows. For an update, old has the earlier values of the columns that changed.
func readCanalRows(data, old jsonscan.Value, e *Event) error {
	if e.Op == Delete && data.Len() == 0 {
		data = old // older versions of Alibaba's DTS send a deleted row there
	}
	if data.Kind() != jsonscan.Array {
		return errors.New("the event has no list of rows in data")
	}
	var olds []jsonscan.Value
	if e.Op == Update && old.Len() > 0 {
		olds = slices.Collect(old.Children())
		if old.Kind() != jsonscan.Array || len(olds) != data.Len() {
			return errors.New("old does not list as many rows as data")
		}
	}
	for row := range data.Children() {
		var before jsonscan.Value
		if e.Op == Delete {
			before = row
		} else if olds != nil {
			before = olds[len(e.Rows)]
		}
		if err := e.addRow(before, row); err != nil {
			return err
		}
	}
	return nil
}
