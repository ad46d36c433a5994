package stream_test

import (
	"fmt"
	"testing"

	"lakefeed/stream/admin"
)

func (w *world) expectReplay(want string) {
	w.Helper()
	replayed, err := admin.Replay(w.Context(), w.connect(), "")
	w.must(err)
	var outcomes []any
	for _, l := range replayed {
		outcomes = append(outcomes, l.Outcome)
	}
	if got := fmt.Sprint(outcomes); got != want {
		w.Fatalf("got %s, want %s: %v", got, want, replayed)
	}
}

// bad is rejected until the column n is dropped.
func bad(id int, v string) string { return update(id, fmt.Sprintf(`{"id":%d,"v":%q,"n":"x"}`, id, v)) }

func TestReplayNeverOverwritesANewerRow(t *testing.T) {
	inEachFormat(t, "debezium", 2, func(w *world) {
		w.more = chosenLetters
		w.send(insert(1, `{"id":1,"v":"first","n":0}`))
		w.catchUp()
		w.send(bad(1, "replayed"), bad(2, "stale"), bad(3, "deleted"),
			bad(4, "older"), bad(4, "newer"), bad(5, "moved"), "broken")
		w.send(update(2, `{"id":2,"v":"fresh"}`), change("t", "d", 3, "null", "null"))
		w.sendTo(1, update(5, `{"id":5,"v":"elsewhere"}`))
		w.catchUp()
		w.expectReplay("[kept kept kept kept kept kept kept]")

		w.more = "columns: {drop: [n]}"
		w.expectReplay("[applied superseded superseded applied applied superseded kept]")
		w.expectDead("invalid JSON")
		w.send(insert(6, `{"id":6,"v":"next"}`))
		w.catchUp()
		w.expect("shop.t",
			`{"id":1,"v":"replayed","n":null}`,
			`{"id":2,"v":"fresh","n":null}`,
			`{"id":4,"v":"newer","n":null}`,
			`{"id":5,"v":"elsewhere","n":null}`,
			`{"id":6,"v":"next","n":null}`)
	})
}

func TestReplayKeepsWhatItCannotProve(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = chosenLetters
	w.send(insert(1, `{"id":1,"v":"first","n":0}`), bad(1, "stale"),
		update(1, `{"id":1,"v":"fresh","n":0}`), insert(2, `{"id":2}`))
	w.catchUp()
	w.broker.DeleteRecords(topic, 0, 3)
	w.more = "columns: {drop: [n]}"
	w.expectReplay("[kept]")
	w.expect("shop.t", `{"id":1,"v":"fresh","n":0}`, `{"id":2,"v":null,"n":null}`)
}

func TestReplayStopsAtATruncate(t *testing.T) {
	w := newWorld(t, "debezium", 1)
	w.more = chosenLetters
	w.send(insert(1, `{"id":1,"n":0}`), bad(2, "gone"), change("t", "t", 0, "null", "null"))
	w.catchUp()
	w.more = "columns: {drop: [n]}"
	w.expectReplay("[superseded]")
	w.expect("shop.t")
}

func TestReplayAppendsOnceThroughACrash(t *testing.T) {
	w := newWorld(t, "json", 1)
	w.send(`{"id":1,"n":1}`, `{"id":2,"n":"x"}`, `{"id":2,"n":"x"}`)
	w.catchUp()
	w.more, w.hook = "columns: {drop: [n]}", func(op, key string, call func() error) error {
		if op == "Create" && key[:len("dead_letters")] == "dead_letters" {
			return errKilled
		}
		return call()
	}
	_, err := admin.Replay(t.Context(), w.connect(), "")
	w.mustFail(err, "killed")
	w.hook = nil
	w.expectReplay("[present present]")
	w.expectDead()
	w.expect(plainTable, `{"id":1,"n":1}`, `{"id":2,"n":null}`, `{"id":2,"n":null}`)
}
