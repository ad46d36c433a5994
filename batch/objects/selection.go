package objects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"lakefeed/connectors/store"
)

// Selection says which objects of a store are meant.
type Selection struct {
	Patterns []Pattern
	// From and Before bound the time of modification, unless zero.
	From, Before time.Time
	// Lenient lets a plain name match nothing.
	Lenient bool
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
				selected := pattern.Selects(object.Key) && s.wants(object)
				if err == nil && tables != nil {
					err = tables.see(ctx, pattern, object.Key, selected)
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
			if !found && pattern.wildcard == nil && !s.Lenient {
				yield(store.Object{}, fmt.Errorf("%s: %w or folder", from.URL(pattern.prefix), store.ErrNotFound))
				return
			}
		}
	}
}

func (s Selection) wants(object store.Object) bool {
	// Consoles make empty objects to stand for folders.
	return !strings.HasSuffix(object.Key, "/") && !object.Modified.Before(s.From) &&
		(s.Before.IsZero() || object.Modified.Before(s.Before))
}

// candidates lists as little as it can. An exact key needs no right to list.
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

// Shard is one of several machines' shares of a job. The zero value is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads i/n, where i counts from 0 as in a Kubernetes Indexed Job.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, err1 := strconv.Atoi(first)
	count, err2 := strconv.Atoi(second)
	if err1 != nil || err2 != nil || index < 0 || index >= count {
		return Shard{}, fmt.Errorf("%q is no shard: expected i/n with i from 0 to n-1, as in 0/4", text)
	}
	return Shard{index, count}, nil
}

// Partial reports whether other machines do a part of the job.
func (s Shard) Partial() bool { return s.Count > 1 }

// Owns goes by the key alone, so that shards agree even if their listings differ.
func (s Shard) Owns(key string) bool {
	return !s.Partial() || xxh3.HashString(key)%uint64(s.Count) == uint64(s.Index)
}

// Share returns how many of total items fall to this shard.
func (s Shard) Share(total int64) int64 {
	if !s.Partial() {
		return total
	}
	share := total / int64(s.Count)
	if int64(s.Index) < total%int64(s.Count) {
		share++
	}
	return share
}
