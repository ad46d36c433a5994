package laketest

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/internal/retry"
)

// listKeys returns the keys of all objects, in order.
func listKeys(t *testing.T, s store.Store) (keys []string) {
	for object, err := range s.List(t.Context(), "") {
		must(t, err)
		keys = append(keys, object.Key)
	}
	return keys
}

// keysSince returns the keys that the store has gained since the listing earlier.
func keysSince(t *testing.T, s store.Store, earlier []string) []string {
	return slices.DeleteFunc(listKeys(t, s), func(key string) bool { return slices.Contains(earlier, key) })
}

// laggingStore takes its listings from another store.
type laggingStore struct {
	store.Store
	listed store.Store
}

func (s laggingStore) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return s.listed.List(ctx, prefix)
}

func (s laggingStore) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return s.listed.ListShallow(ctx, prefix)
}

// staleListing loads a dropped table from a store that goes on listing its files, as COS may.
func staleListing(t *testing.T, f Format) {
	const maxListings = 100
	var listings atomic.Int64
	listed := storetest.Intercept(seeded(t, f), func(_, _ string, call func() error) error {
		if listings.Add(1) > maxListings {
			return errors.New("the listing is repeated without end")
		}
		return call()
	})
	lagging := &laggingStore{Store: storetest.NewMemory(), listed: listed}
	table := f.Open(lagging).Table(Name)
	if _, err := table.Load(t.Context()); !retry.IsTransient(err) {
		t.Fatalf("got %v, want a transient error", err)
	}

	lagging.listed = lagging.Store
	if state, err := table.Load(t.Context()); err != nil || state.Schema != nil {
		t.Fatalf("once the listing is right, got %+v and %v", state, err)
	}
}
