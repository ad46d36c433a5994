package objects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"lakefeed/connectors/store"
)

// Selection says which objects of a store are meant.
type Selection struct {
	Patterns []Pattern
	// From and Before bound the time of modification, unless zero.
	From, Before time.Time
	// AllowMissing lets a plain name match nothing.
	AllowMissing bool
}

// All yields each selected object once, pattern by pattern and in key order
// within each. It remembers no keys, so a listing may be of any length.
func (s Selection) All(ctx context.Context, from store.Store) iter.Seq2[store.Object, error] {
	return s.list(ctx, from, nil)
}

// AllOutsideTables is All that ends with a *TableError if it selects files of a lake
// table, perhaps after yielding some. It also looks into the folders above each pattern.
func (s Selection) AllOutsideTables(ctx context.Context, from store.Store) iter.Seq2[store.Object, error] {
	return s.list(ctx, from, &tableFinder{store: from, probed: map[string]table{}})
}

func (s Selection) list(ctx context.Context, from store.Store, tables *tableFinder) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for i, pattern := range s.Patterns {
			found := false
			if tables != nil {
				tables.startListing()
			}
			for object, err := range candidates(ctx, from, pattern) {
				selected := pattern.Selects(object.Key) && s.passesFilters(object)
				if err == nil && tables != nil {
					err = tables.observe(ctx, pattern, object.Key, selected)
				}
				if err != nil {
					yield(store.Object{}, err)
					return
				}
				found = found || pattern.Match(object.Key)
				selectsToo := func(earlier Pattern) bool { return earlier.Selects(object.Key) }
				if selected && !slices.ContainsFunc(s.Patterns[:i], selectsToo) && !yield(object, nil) {
					return
				}
			}
			if !found && pattern.wildcard == nil && !s.AllowMissing {
				yield(store.Object{}, fmt.Errorf("%s: %w or folder", from.URL(pattern.prefix), store.ErrNotFound))
				return
			}
		}
	}
}

// passesFilters reports whether an object is a file, and was modified within the selection's bounds.
func (s Selection) passesFilters(object store.Object) bool {
	// The stores' web consoles make empty objects to stand for folders.
	return !strings.HasSuffix(object.Key, "/") && !object.Modified.Before(s.From) &&
		(s.Before.IsZero() || object.Modified.Before(s.Before))
}

// candidates yields the objects that may match a pattern. For an exact key it needs no right to list.
func candidates(ctx context.Context, from store.Store, p Pattern) iter.Seq2[store.Object, error] {
	if p.wildcard != nil || p.prefix == p.folder() {
		return from.List(ctx, p.prefix)
	}
	object, err := from.Stat(ctx, p.prefix)
	if errors.Is(err, store.ErrNotFound) {
		return from.List(ctx, p.folder())
	}
	return func(yield func(store.Object, error) bool) { yield(object, err) }
}
