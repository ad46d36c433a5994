package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"lakefeed/stream/admin"
)

// finding runs a check, which may write nothing but its probe, and returns one result.
func (w *world) finding(subject string) admin.Finding {
	w.Helper()
	w.hook = func(op, key string, call func() error) error {
		if (strings.HasPrefix(op, "Put") || op == "Create" || op == "Delete") && !strings.Contains(key, "probe") {
			w.Errorf("the check does %s %s", op, key)
		}
		return call()
	}
	defer func() { w.hook = nil }()
	findings := admin.Check(w.Context(), w.connect())
	for _, finding := range findings {
		if finding.Subject == subject {
			return finding
		}
	}
	w.Fatalf("no finding is about %s: %v", subject, findings)
	return admin.Finding{}
}

func TestCheckTriesTheNextRecords(t *testing.T) {
	inEachFormat(t, "debezium", 1, func(w *world) {
		w.send(insert(1, `{"id":1,"price":1.5,"text":"a"}`), leavesOutText(1, 1))
		w.must(w.finding("records").Err)
		for lake, cause := range map[string]string{
			"key: [di]":           "key column di",
			"partitionBy: [zone]": "zone",
		} {
			w.lake = lake
			w.mustFail(w.finding("records").Err, cause)
		}
		w.lake, w.format = "", "canal"
		w.mustFail(w.finding("records").Err, "would all be dead letters", "not a Canal event")
		w.format = "debezium"
		w.catchUp()
		w.send(leavesOutText(1, 2))
		w.must(w.finding("records").Err)
		w.send(leavesOutText(2, 2))
		w.mustFail(w.finding("records").Err, "stopped at offset 3")
	})
}

func TestCheckNamesAColumnThatNoRecordHas(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.more = "columns: {drop: [user.emial, card], types: {prise: double}}"
	w.must(w.finding("columns").Err)
	w.send(`{"price":1,"card":"x","user":{"email":"a"}}`)
	w.mustFail(w.finding("columns").Err, "no record has prise, user.emial,")
	w.catchUp()
	w.mustFail(w.finding("columns").Err, "no record has prise, user.emial,")
}

func TestVerifyNamesEachHaltedTable(t *testing.T) {
	inEachFormat(t, "debezium", 2, func(w *world) {
		for _, table := range []string{"misfit", "keyless", "gap", "truncated", "servers", "sound"} {
			w.send(onServer("eu", change(table, "c", 1, "null", `{"id":1,"text":"a","n":1}`)))
		}
		of := func(table, event string) string {
			return strings.Replace(event, `"table":"t"`, fmt.Sprintf(`"table":%q`, table), 1)
		}
		w.send(of("misfit", misfit(1)),
			of("keyless", keyed("", "c", "null", `{"id":1}`)),
			of("gap", leavesOutText(2, 1)),
			change("truncated", "t", 0, "null", "null"), onServer("us", row("servers", 1)))
		w.mustFail(w.run(), "shop.misfit", "shop.keyless", "shop.gap", "shop.truncated", "shop.servers")
		if verdict := w.expectDifferences(); len(verdict.Halted) != 5 {
			w.Errorf("got %q", verdict.Halted)
		}
	})
}
