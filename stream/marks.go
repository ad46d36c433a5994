package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
)

// markFolder stands beside the databases.
const markFolder = "_lakefeed"

// markStore keeps a pipeline's low mark in the warehouse, as numbered objects
// of which the highest counts.
type markStore struct {
	store  store.Store
	folder string
	// number and mark are the newest that were seen.
	number int64
	mark   checkpoint.Mark
}

func newMarkStore(s store.Store, pipeline string) *markStore {
	return &markStore{store: s, folder: markFolder + "/" + pipeline}
}

func (m *markStore) key(number int64) string {
	return fmt.Sprintf("%s/mark-%019d.json", m.folder, number)
}

// numbers returns the stored marks in ascending order.
func (m *markStore) numbers(ctx context.Context) ([]int64, error) {
	var numbers []int64
	prefix := m.folder + "/mark-"
	for object, err := range m.store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if number, err := strconv.ParseInt(strings.TrimSuffix(object.Key[len(prefix):], ".json"), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// load returns the newest mark, which is empty for a new pipeline.
func (m *markStore) load(ctx context.Context) (checkpoint.Mark, error) {
	for {
		numbers, err := m.numbers(ctx)
		if err != nil {
			return checkpoint.Mark{}, err
		}
		if len(numbers) == 0 {
			m.number, m.mark = 0, checkpoint.Mark{}
			return m.mark, nil
		}
		newest := numbers[len(numbers)-1]
		text, err := m.store.Get(ctx, m.key(newest))
		if errors.Is(err, store.ErrNotFound) {
			continue // replaced since the listing
		} else if err != nil {
			return checkpoint.Mark{}, err
		}
		var mark checkpoint.Mark
		if err := json.Unmarshal(text, &mark); err != nil {
			return checkpoint.Mark{}, fmt.Errorf("%s: %w", m.store.URL(m.key(newest)), err)
		}
		m.number, m.mark = newest, mark
		return mark, nil
	}
}

// save makes the move on the newest mark.
func (m *markStore) save(ctx context.Context, move checkpoint.Move, covers map[checkpoint.Partition]checkpoint.Cover, topics map[string][]checkpoint.Source) error {
	for !move.LandedIn(m.mark.Offsets) && len(move.To) > 0 {
		next, err := m.mark.Advance(move, covers, topics)
		if err != nil {
			return fmt.Errorf("low mark: %w", err)
		}
		if won, err := m.publish(ctx, next); err != nil || won {
			return err
		}
		if _, err := m.load(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *markStore) publish(ctx context.Context, next checkpoint.Mark) (won bool, err error) {
	text, err := json.Marshal(next)
	if err != nil {
		return false, err
	}
	number := m.number + 1
	if err := m.store.PutIfAbsent(ctx, m.key(number), text); errors.Is(err, store.ErrExists) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// Whether or not this one counts, the one before it no longer does.
	previous := m.number
	var deleting errgroup.Group
	if previous > 0 {
		deleting.Go(func() error { return m.store.Delete(ctx, m.key(previous)) })
	}
	// A number that was used and deleted can be taken again, but is not the highest.
	numbers, err := m.numbers(ctx)
	if err = cmp.Or(deleting.Wait(), err); err != nil || len(numbers) == 0 || numbers[len(numbers)-1] != number {
		return false, err
	}
	m.number, m.mark = number, next
	for _, old := range numbers[:len(numbers)-1] {
		if old == previous {
			continue
		}
		if err := m.store.Delete(ctx, m.key(old)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Forget deletes a pipeline's low mark.
func Forget(ctx context.Context, from store.Store, pipeline string) error {
	return store.DeleteAll(ctx, from, newMarkStore(from, pipeline).folder+"/")
}
