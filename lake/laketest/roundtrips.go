package laketest

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
)

// RoundTrips counts the store requests that an operation waits for in sequence. Concurrent requests count once.
type RoundTrips struct {
	LoadMissing, LoadExisting int
	// Commit is for a writer's second append to a table, and includes the upload of its rows.
	Commit int
}

// ExpectRoundTrips checks how many round trips a format needs to load a table and to commit.
func ExpectRoundTrips(t *testing.T, f Format, want RoundTrips) {
	const latency = time.Minute
	f.InBubble(t, func(t *testing.T) {
		s := storetest.Intercept(storetest.NewMemory(), func(op, _ string, call func() error) error {
			if op != "Create" { // a small upload makes its one request when it ends
				time.Sleep(latency)
			}
			return call()
		})
		count := func(work func()) int {
			began := time.Now()
			work()
			return int(time.Since(began) / latency)
		}
		load := func() { f.load(t, s) }

		var got RoundTrips
		got.LoadMissing = count(load)
		p := f.Start(t, s, 0)
		for offset := range int64(2) {
			batch := Batch(t, ordersLog, Order(1, "east", fmt.Sprint(offset)))
			must(t, p.Write(t.Context(), []rows.Batch{batch}))
			got.Commit = count(func() { p.CommitAt(offset + 1) })
		}
		got.LoadExisting = count(load)
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
