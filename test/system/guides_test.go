//go:build realsystem && linux

package system

import (
	"testing"

	"lakefeed/test/rig"
)

// The guide to halted tables continues with the PostgreSQL guide's database and Debezium.
func TestGuidesToPostgreSQLAndHaltedTables(t *testing.T) {
	t.Parallel()
	const topic, table = "pg.public.orders", "shop.orders"
	g := newGuide(newSite(t))
	g.startDatabase(rig.PostgreSQL, "debezium")

	g.open("mirror-postgresql.md")
	g.runUpTo("Copy the rows")
	g.awaitRecords(topic, 3)
	g.runUpTo("See the changes")
	g.expectColumns(table, "id status quantity total", "1 new 2 19.9", "2 new 1 5", "3 paid 4 120.5")
	g.awaitRecords(topic, 7) // three changes, and the delete's tombstone
	g.runToEnd()
	const columns = "id status quantity total coupon"
	mirrored := []string{"1 paid 2 19.9 <nil>", "3 paid 4 120.5 <nil>", "4 new 1 7.25 WELCOME"}
	g.expectColumns(table, columns, mirrored...)

	g.open("recover-a-halted-table.md")
	g.runUpTo("Read the message")
	g.awaitRecords(topic, 8)
	g.runUpTo("Rebuild the table")
	g.expectColumns(table, columns, mirrored...)
	g.runToEnd()
	g.expectColumns(table, columns, mirrored[0], "3 paid a dozen 120.5 <nil>", mirrored[2])
}

func TestGuideToMySQL(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	const topic = "mysql.shop.products"
	g := newGuide(newSite(t))
	g.startDatabase(rig.MySQL, "debezium-mysql")
	g.saveFileOf("mirror-postgresql.md", "worker.properties")

	g.open("mirror-mysql.md")
	g.runUpTo("Copy the rows")
	g.awaitRecords(topic, 3)
	g.runUpTo("See the changes")
	g.awaitRecords(topic, 6) // two changes, and the delete's tombstone
	g.runToEnd()
	g.expectColumns("shop.products", "name price", "kettle 19.9", "teapot 9.5")
}

func TestGuideToLoadingFiles(t *testing.T) {
	t.Parallel()
	const columns = "dt id product total"
	firstDay := []string{"20260130 1 kettle 24.9", "20260130 2 lamp 12"}
	g := newGuide(newSite(t))

	g.open("load-files.md")
	g.runUpTo("Load it again")
	g.expectColumns("shop.sales", columns, firstDay...)
	g.runToEnd()
	g.expectColumns("shop.sales", columns, append(firstDay, "20260131 3 teapot 9.5", "20260131 4 clock 0")...)
}
