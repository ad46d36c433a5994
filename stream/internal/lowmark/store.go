// Package lowmark keeps a pipeline's low mark in its warehouse. Package checkpoint says what the mark means.
//
// Marks are numbered objects, of which the highest counts. A process saves a mark by creating the next number if
// it is absent, so two processes cannot overwrite each other's progress. Start at Store.
package lowmark

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

// Root is the folder of all pipelines' marks. It stands beside the databases.
const Root = "_lakefeed"

// Both errors are transient: a pipeline that runs out of attempts starts again from what is stored.
var (
	errStaleListing = retry.Transient(errors.New("the store still lists a low mark that was deleted"))
	errLostRace     = retry.Transient(errors.New("other processes keep saving the low mark first"))
)

// retryOn returns a policy that retries only cause, while a listing catches up or another process finishes.
func retryOn(cause error) retry.Policy {
	return retry.Policy{
		FirstWait: 5 * time.Millisecond, MaxWait: time.Second, MaxElapsed: 10 * time.Second,
		Retryable: func(err error) bool { return errors.Is(err, cause) },
	}
}

// Store is one pipeline's marks, for one goroutine at a time.
type Store struct {
	objects store.Store
	folder  string
	// number and mark are the newest that this Store has seen.
	number int64
	mark   checkpoint.Mark
}

// Folder returns the folder of a pipeline's marks.
func Folder(pipeline string) string { return Root + "/" + pipeline }

// NewStore returns the store of a pipeline's marks. It does no I/O.
func NewStore(objects store.Store, pipeline string) *Store {
	return &Store{objects: objects, folder: Folder(pipeline)}
}

// Mark returns the newest mark that a Load or Save has seen.
func (s *Store) Mark() checkpoint.Mark { return s.mark }

// Load returns the newest mark, which is empty for a new pipeline.
func (s *Store) Load(ctx context.Context) (checkpoint.Mark, error) {
	err := retryOn(errStaleListing).Do(ctx, func() error { return s.loadNewest(ctx) })
	if err != nil {
		return checkpoint.Mark{}, err
	}
	return s.mark, nil
}

func (s *Store) loadNewest(ctx context.Context) error {
	numbers, err := s.list(ctx)
	if err != nil {
		return err
	}
	if len(numbers) == 0 {
		s.number, s.mark = 0, checkpoint.Mark{}
		return nil
	}
	newest := slices.Max(numbers)
	err = s.read(ctx, newest)
	if errors.Is(err, store.ErrNotFound) {
		// A mark is deleted once the next exists, which a listing that lags behind may not show yet.
		err = s.read(ctx, newest+1)
	}
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("%s: %w", s.objects.URL(s.key(newest)), errStaleListing)
	}
	return err
}

func (s *Store) read(ctx context.Context, number int64) error {
	text, err := s.objects.Get(ctx, s.key(number))
	if err != nil {
		return err
	}
	var mark checkpoint.Mark
	if err := json.Unmarshal(text, &mark); err != nil {
		return fmt.Errorf("%s: %w", s.objects.URL(s.key(number)), err)
	}
	s.number, s.mark = number, mark
	return nil
}

// Save makes the move on the newest mark. It returns checkpoint.ErrFenced if another process has moved one of the
// same partitions. sources gives the sources that each topic has carried.
func (s *Store) Save(
	ctx context.Context, move checkpoint.Move, covers checkpoint.Covers, sources map[string][]checkpoint.Source,
) error {
	if len(move.To) == 0 {
		return nil
	}
	stale := false
	return retryOn(errLostRace).Do(ctx, func() error {
		if stale {
			if _, err := s.Load(ctx); err != nil {
				return err
			}
		}
		stale = true
		if move.LandedIn(s.mark.Offsets) {
			return nil
		}
		next, err := s.mark.Advance(move, covers, sources)
		if err != nil {
			return fmt.Errorf("low mark: %w", err)
		}
		return s.publish(ctx, next)
	})
}

// publish stores the mark under the next number, and deletes the older ones.
func (s *Store) publish(ctx context.Context, next checkpoint.Mark) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	previous := s.number
	number := previous + 1
	err = s.objects.PutIfAbsent(ctx, s.key(number), text)
	if errors.Is(err, store.ErrExists) {
		return errLostRace
	}
	if err != nil {
		return err
	}

	// The previous mark is obsolete now, even if the listing shows that this one is not the newest.
	var requests errgroup.Group
	if previous > 0 {
		requests.Go(func() error { return s.objects.Delete(ctx, s.key(previous)) })
	}
	var numbers []int64
	requests.Go(func() (err error) {
		numbers, err = s.list(ctx)
		return err
	})
	if err := requests.Wait(); err != nil {
		return err
	}
	// A number that was used and deleted can be taken again, but it is then not the highest.
	if len(numbers) > 0 && slices.Max(numbers) > number {
		return errLostRace
	}
	s.number, s.mark = number, next

	for _, old := range numbers {
		if old >= previous {
			continue
		}
		if err := s.objects.Delete(ctx, s.key(old)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) key(number int64) string { return fmt.Sprintf("%s/mark-%019d.json", s.folder, number) }

// list returns the numbers of the stored marks.
func (s *Store) list(ctx context.Context) ([]int64, error) {
	var numbers []int64
	prefix := s.folder + "/mark-"
	for object, err := range s.objects.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		digits := strings.TrimSuffix(object.Key[len(prefix):], ".json")
		if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}
