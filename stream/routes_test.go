package stream_test

import (
	"strings"
	"testing"

	"lakefeed/connectors/store"
)

func row(table string, id int) string { return change(table, "c", id, "null", numbered(id, id+1)[0]) }

func TestTablesAreFilteredRenamedAndOverridden(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = `tables: {include: ["shop.*"], exclude: ["*.tmp_*"], rename: {"shop.orders_*": shop.orders},
      overrides: [{match: public.audit, table: "logs.{table}", mode: changeLog}]}`
	w.send(row("orders_1", 1), row("orders_2", 2), row("tmp_x", 3), row("audit", 4),
		strings.Replace(row("t", 5), "shop", "other", 1))
	w.catchUp()
	w.expect("shop.orders", numbered(1, 3)...)
	w.expect("logs.audit", `{"id":4,"_op":"insert"}`)
	w.expect("shop.tmp_x")
	w.expect("other.t")
	w.expectDead()
}

func TestTableIncludedLaterGetsItsOldRecords(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.more = "mode: changeLog, tables: {include: [shop.a]}"
		w.send(row("a", 1), row("b", 2))
		w.catchUp()
		w.more = "mode: changeLog"
		w.catchUp()
		w.expect("shop.a", `{"id":1,"_op":"insert"}`)
		w.expect("shop.b", `{"id":2,"_op":"insert"}`)
	})
}

func TestRemovedTableIsBuiltAgain(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(row("a", 1), row("b", 2))
	w.catchUp()
	w.must(store.DeleteAll(t.Context(), w.store, "shop/a/"))
	w.catchUp()
	w.expect("shop.a", `{"id":1}`)
	w.expect("shop.b", `{"id":2}`)
}

func TestIdleTableDoesNotHoldTheMarkBack(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(row("idle", 1))
		w.catchUp()
		w.send(row("busy", 2), row("busy", 3))
		w.catchUp()
		w.broker.DeleteRecords(topic, 0, 3)
		w.send(row("idle", 4))
		w.catchUp()
		w.expect("shop.idle", `{"id":1}`, `{"id":4}`)
	})
}

func TestSourcesOfOneNameAreNotMerged(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(row("t", 1), strings.Replace(row("t", 2), "public", "archive", 1))
	w.mustFail(w.run(), "shop.public.t and shop.archive.t", "tables.rename")
	w.more = `tables: {rename: {shop.archive.t: "{database}.{schema}_{table}"}}`
	w.catchUp()
	w.expect("shop.t", `{"id":1}`)
	w.expect("shop.archive_t", `{"id":2}`)
}

func TestSourceNameStaysInsideTheWarehouse(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.send(row("../../out", 1))
	w.catchUp()
	w.expectDead("tables.rename")
}

func TestPatternPicksUpANewTopic(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.kafka, w.more = `topicPattern: "chan.*"`, "commit: {interval: 20ms}"
	w.send(`{"id":1}`)
	pipeline, stop := w.start()
	w.await("the first topic", func() bool { return pipeline.Status().Records == 1 })
	w.broker.CreateTopic("channel", 1)
	w.broker.Produce("channel", 0, record(`{"id":2}`))
	w.await("the new topic", func() bool { return pipeline.Status().Records == 2 })
	w.must(stop())
	w.expect("default.channel", `{"id":2}`)
}
