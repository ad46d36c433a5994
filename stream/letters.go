package stream

import (
	"context"
	"sync"

	"lakefeed/internal/background"
	"lakefeed/stream/deadletter"
)

// maxLetterBytes is how much of dead letters may wait in memory. Reading then pauses until they are stored.
const maxLetterBytes = 8 * mebibyte

// letterQueue stores a session's dead letters in the background. It is safe for concurrent use.
type letterQueue struct {
	*scope
	store func(context.Context, []deadletter.Letter) error
	task  *background.Task
	// failure is the first error of store, and only the task uses it. Once letters are lost, no later run may succeed
	// and let a table go past them.
	failure error

	lock    sync.Mutex
	waiting []deadletter.Letter
	// bytes is the size of the letters that are not stored yet.
	bytes int64
	// stored counts the letters that were stored since the last takeStoredCount.
	stored int64
	// lastRun is the run that stores all letters added before it was triggered. added says that more letters have
	// come since.
	lastRun *background.Run
	added   bool
}

func newLetterQueue(s *scope, store func(context.Context, []deadletter.Letter) error) *letterQueue {
	q := &letterQueue{scope: s, store: store}
	q.task = background.NewTask(q.storeWaiting)
	return q
}

func (q *letterQueue) add(letters []deadletter.Letter) {
	q.lock.Lock()
	defer q.lock.Unlock()
	for _, letter := range letters {
		q.waiting = append(q.waiting, letter)
		q.bytes += letter.Size()
		q.added = true
	}
}

func (q *letterQueue) isFull() bool {
	q.lock.Lock()
	defer q.lock.Unlock()
	return q.bytes >= maxLetterBytes
}

// commit starts storing the letters added so far, and does not wait. They are stored once the returned run has
// succeeded. The run is nil if no letter was ever added.
func (q *letterQueue) commit() *background.Run {
	q.lock.Lock()
	defer q.lock.Unlock()
	if q.added {
		q.added = false
		q.lastRun = q.task.Trigger(q.work)
	}
	return q.lastRun
}

func (q *letterQueue) takeStoredCount() int64 {
	q.lock.Lock()
	defer q.lock.Unlock()
	count := q.stored
	q.stored = 0
	return count
}

func (q *letterQueue) waitIdle() { q.task.WaitIdle() }

func (q *letterQueue) storeWaiting(ctx context.Context) error {
	q.newStage("dead letters").yield()
	q.lock.Lock()
	letters := q.waiting
	q.waiting = nil
	q.lock.Unlock()
	if q.failure != nil || len(letters) == 0 {
		return q.failure
	}

	q.failure = q.store(ctx, letters)
	if q.failure != nil {
		q.fail(q.failure)
		return q.failure
	}
	if !q.dryRun {
		q.maintenance.Committed(deadletter.TableName(q.Name))
	}
	q.lock.Lock()
	for _, letter := range letters {
		q.bytes -= letter.Size()
		q.stored++
	}
	q.lock.Unlock()
	q.routing.wake()
	return nil
}
