package hudi

import (
	"fmt"
	"testing"

	"lakefeed/lake/keys/keystest"
)

func TestKeyIndexConforms(t *testing.T) {
	for _, kind := range []Type{MergeOnRead, CopyOnWrite} {
		t.Run(string(kind), func(t *testing.T) {
			keystest.RunFormat(t, formatOf(Options{Type: kind, Buckets: 2}))
		})
	}
}

func TestAKeyThatARivalsRewriteRemovedNeedsNoSweepAndNoTombstone(t *testing.T) {
	f := newFixture(t, CopyOnWrite, byRegion)
	stored := []string{order(0, "east", ""), order(1, "east", "")}
	for id := 2; id < 100; id++ {
		stored = append(stored, order(id, "north", ""))
	}
	p := f.Start(t, f.store, 0).Put(stored...)
	p.CommitAt(1)
	f.Start(t, f.store, 1).Put(`-{"id":0}`, `-{"id":1}`).CommitAt(1)

	p.Put(order(0, "west", ""))
	if got := p.Usage().IndexKeys; got != 100 {
		t.Errorf("the index has %d entries, want 100, with the stale one of key 1", got)
	}
	var touched []string
	for id := range p.Writer.(*writer).pending.groups {
		touched = append(touched, id.Partition)
	}
	if got := fmt.Sprintf("%q", touched); got != `["region=west"]` {
		t.Errorf("the row was staged for %s", got)
	}
}
