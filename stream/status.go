package stream

import (
	"slices"
	"sync"
	"time"
)

// Status is a pipeline's progress since the process started.
type Status struct {
	// Read counts records as they are decoded; some may be read again after a failure.
	Read int64
	// Records, Rows and DeadLetters count what has been committed.
	Records, Rows, DeadLetters int64
	Commits                    int64
	LastCommit                 time.Time
	// IndexKeys and IndexBytes measure the key indexes of all tables.
	IndexKeys, IndexBytes int64
	// Halted says which tables have stopped, and why.
	Halted []error
}

type statusBoard struct {
	lock   sync.Mutex
	status Status
}

func (b *statusBoard) update(change func(*Status)) {
	b.lock.Lock()
	defer b.lock.Unlock()
	change(&b.status)
}

// Status may be called while the pipeline runs.
func (p *Pipeline) Status() (status Status) {
	p.status.update(func(s *Status) {
		status = *s
		status.Halted = slices.Clone(s.Halted)
	})
	return status
}
