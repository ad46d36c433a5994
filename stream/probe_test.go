package stream_test

import (
	"testing"

	"lakefeed/stream/admin"
)

func TestProbeTriesAChangeOnTheTablesThatWereFed(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(change("orders", "c", 1, "null", `{"id":1,"n":1}`))
		w.catchUp()
		probe := func(more string) error {
			w.more = more
			return admin.Probe(w.Context(), w.connect())
		}
		w.must(probe(""))
		w.mustFail(probe("tables: {overrides: [{match: public.orders, key: [n]}]}"),
			"table shop.orders", "its key is [id]")
		w.must(probe("tables: {overrides: [{match: public.other, key: [n]}]}"))
	})
}
