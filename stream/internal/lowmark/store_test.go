package lowmark

import (
	"context"
	"errors"
	"iter"
	"testing"
	"testing/synctest"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/internal/retry"
)

var p0, p1 = checkpoint.Partition{Topic: "t"}, checkpoint.Partition{Topic: "t", ID: 1}

// laggingStore answers listings from a copy that does not change, as COS may for a while.
type laggingStore struct {
	store.Store
	listed store.Store
}

func (s laggingStore) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return s.listed.List(ctx, prefix)
}

func advance(t *testing.T, marks *Store, p checkpoint.Partition, next int64) error {
	move := checkpoint.NewMove(marks.Mark().Offsets, checkpoint.Positions{p: {Next: next}})
	return marks.Save(t.Context(), move, checkpoint.Covers{p: {}}, nil)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAListingThatShowsADeletedMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lagging := laggingStore{Store: storetest.NewMemory(), listed: storetest.NewMemory()}
		must(t, advance(t, NewStore(lagging.listed, "p"), p0, 1))
		writer := NewStore(lagging, "p")
		must(t, advance(t, writer, p0, 1))
		must(t, advance(t, writer, p0, 2))

		mark, err := NewStore(lagging, "p").Load(t.Context())
		if err != nil || mark.Offsets[p0].Next != 2 {
			t.Errorf("one mark behind: got %v, %v", mark.Offsets, err)
		}
		must(t, advance(t, writer, p0, 3))
		if _, err := NewStore(lagging, "p").Load(t.Context()); !retry.IsTransient(err) {
			t.Errorf("two marks behind: got %v, want a transient error", err)
		}
	})
}

func TestProcessesMoveOnlyTheirOwnPartitions(t *testing.T) {
	objects := storetest.NewMemory()
	first, second, third := NewStore(objects, "p"), NewStore(objects, "p"), NewStore(objects, "p")
	// By the third of these, the number that the others try next has been deleted.
	for next := range int64(3) {
		must(t, advance(t, first, p0, next))
	}
	must(t, advance(t, second, p1, 7))
	if err := advance(t, third, p0, 9); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("got %v, want to be fenced", err)
	}
	mark, err := first.Load(t.Context())
	if err != nil || mark.Offsets[p0].Next != 2 || mark.Offsets[p1].Next != 7 {
		t.Errorf("got %v, %v", mark.Offsets, err)
	}
}
