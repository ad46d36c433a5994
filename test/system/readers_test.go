//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

// This leaves lakefeed out, to tell a broken rig from a broken product.
func TestReadersAgreeOnTablesThatSparkWrites(t *testing.T) {
	t.Parallel()
	onEachWarehouse(t, func(t *testing.T, warehouse *rig.Warehouse) {
		for _, formatVersion := range []int{2, 3} {
			m := newMirror(t, setup{warehouse: warehouse})
			sparkSQL(t,
				`CREATE TABLE %s USING iceberg TBLPROPERTIES ('format-version'=%d, 'write.delete.mode'='merge-on-read')
				AS SELECT id, named_struct('tags', array('a'), 'price', 1.5d) AS item FROM range(0, 3, 1, 1)`,
				m.table.SQLName(), formatVersion)
			sparkSQL(t, "DELETE FROM %s WHERE id = 1", m.table.SQLName())
			snapshot, err := m.table.CurrentSnapshot()
			check(t, err)
			if snapshot.Summary["total-position-deletes"] != "1" {
				t.Errorf("the delete wrote no delete file: %v", snapshot.Summary)
			}
			m.expectRows(`{"id":0,"item":{"tags":["a"],"price":1.5}}`, `{"id":2,"item":{"tags":["a"],"price":1.5}}`)
			for _, reader := range bothReaders() {
				m.expectIDs(reader, "id >= 1", []int64{2})
			}
		}
	})
}
