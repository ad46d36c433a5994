//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

func TestNestedTypes(t *testing.T) {
	t.Parallel()
	onEachWarehouse(t, func(t *testing.T, warehouse *rig.Warehouse) {
		m := newMirror(t, setup{warehouse: warehouse})
		rows := []string{
			`{"id":1,"buyer":{"name":"Zoë 陈","home":{"zip":10115}},"tags":["a","b"],` +
				`"lines":[{"sku":"x","price":1.5}],"grid":[[1,2],[3]]}`,
			`{"id":2,"buyer":{"name":null,"home":null},"tags":[],"lines":[null,{"sku":null,"price":-0.25}],` +
				`"grid":[[],null,[null]]}`,
			`{"id":9007199254740993,"buyer":null,"tags":null,"lines":[],"grid":null}`,
		}
		m.send(rows...)
		m.catchUp()
		m.expectRows(rows...)
		for _, reader := range bothReaders() {
			m.expectIDs(reader, "buyer.home.zip = 10115", []int64{1})
			m.expectIDs(reader, "id > 9007199254740992", []int64{9007199254740993})
		}
		// PyIceberg turns a null list of structs into an empty one, whoever wrote it.
		m.send(`{"id":3,"lines":null}`)
		m.catchUp()
		m.expectIDs(env.Spark, "lines IS NULL", []int64{3})
	})
}

func TestNewColumnsAppear(t *testing.T) {
	t.Parallel()
	m := newMirror(t, setup{})
	m.send(`{"id":1,"late":null,"buyer":{"name":"a"}}`)
	m.catchUp()
	m.send(`{"id":2,"paid":true,"buyer":{"name":"b"}}`, `{"id":3,"late":5,"buyer":{"age":30}}`)
	m.catchUp()
	m.expectRows(
		`{"id":1,"late":null,"paid":null,"buyer":{"name":"a","age":null}}`,
		`{"id":2,"late":null,"paid":true,"buyer":{"name":"b","age":null}}`,
		`{"id":3,"late":5,"paid":null,"buyer":{"name":null,"age":30}}`,
	)
	for _, reader := range bothReaders() {
		m.expectIDs(reader, "late = 5", []int64{3})
		m.expectIDs(reader, "paid IS NULL", []int64{1, 3})
	}
}
