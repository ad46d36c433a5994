// Package background runs a job for many callers without making them wait, one run at a time.
// Start at Task.Trigger.
package background

import (
	"context"
	"sync"
)

// Task is a job that is run on request. Requests that come during a run share the next one.
type Task struct {
	job func(context.Context) error

	lock sync.Mutex
	// current is the run in progress, and next the one that follows it. Either may be nil.
	current, next *Run
}

// Run is one run of a task. A nil *Run counts as one that has succeeded.
type Run struct {
	ctx  context.Context
	done chan struct{}
	err  error
}

// NewTask does not run the job yet.
func NewTask(job func(context.Context) error) *Task { return &Task{job: job} }

// Trigger returns a run that begins no earlier than this call. A run that several calls share uses the context of the
// first.
func (t *Task) Trigger(ctx context.Context) *Run {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.current == nil {
		t.current = &Run{ctx: ctx, done: make(chan struct{})}
		go t.runFrom(t.current)
		return t.current
	}
	if t.next == nil {
		t.next = &Run{ctx: ctx, done: make(chan struct{})}
	}
	return t.next
}

// WaitIdle returns once every run that was triggered before the call has ended.
func (t *Task) WaitIdle() {
	t.lock.Lock()
	current, next := t.current, t.next
	t.lock.Unlock()
	_ = current.Wait() // a run's error is for those who triggered it
	_ = next.Wait()
}

func (t *Task) runFrom(run *Run) {
	for run != nil {
		run.err = t.job(run.ctx)
		next := t.advance()
		close(run.done)
		run = next
	}
}

// advance makes the next run the current one, and returns it.
func (t *Task) advance() *Run {
	t.lock.Lock()
	defer t.lock.Unlock()
	t.current = t.next
	t.next = nil
	return t.current
}

// Wait returns the job's error once the run has ended.
func (r *Run) Wait() error {
	if r == nil {
		return nil
	}
	<-r.done
	return r.err
}
