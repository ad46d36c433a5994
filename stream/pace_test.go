package stream

import (
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/stream/source"
)

func TestSlowCommitsStretchTheIntervalUntilTheBacklogIsRead(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	chunk := func(partition int32, asked int, lag int64) *source.Chunk {
		return &source.Chunk{
			Partition: checkpoint.Partition{ID: partition}, Next: 100, Stable: 100 + lag, Asked: at(asked),
		}
	}
	p, unread := pace{interval: 10 * time.Second}, newBacklog()
	bringsForward := func(chunk *source.Chunk, queued int) bool {
		before := p.next(unread)
		unread.read(chunk, queued)
		return p.next(unread).Before(before)
	}
	for took, next := range map[int]int{2: 10, 5: 10, 8: 16, 30: 40} {
		p.committed(at(0), at(took))
		if got := p.next(unread); !got.Equal(at(next)) {
			t.Errorf("after a commit of %d s, the next is at %d s, want %d", took, got.Unix(), next)
		}
	}
	p.committed(at(0), at(2))
	if bringsForward(chunk(0, 3, 0), 0) {
		t.Error("a commit comes before its interval")
	}

	p.committed(at(0), at(8))
	for _, step := range []struct {
		what    string
		chunk   *source.Chunk
		queued  int
		forward bool
	}{
		{"a chunk from during the commit", chunk(0, 1, 0), 0, false},
		{"a partition with a backlog", chunk(0, 8, 5), 0, false},
		{"the end of another partition", chunk(1, 8, 0), 0, false},
		{"the end of both, with more queued", chunk(0, 9, 0), 1, false},
		{"the end of both", chunk(1, 9, 0), 0, true},
		{"a later chunk", chunk(1, 9, 0), 0, false},
	} {
		if got := bringsForward(step.chunk, step.queued); got != step.forward {
			t.Errorf("%s brings the commit forward: %v", step.what, got)
		}
	}
	if !p.due.Equal(at(10)) {
		t.Errorf("the commit is due at %d s", p.due.Unix())
	}
}
