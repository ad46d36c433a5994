package stream

import (
	"time"

	"lakefeed/checkpoint"
	"lakefeed/stream/source"
)

// pace says when one table may commit again. Usually that is an interval after the start of its last commit.
//
// A table writes no files while it commits. So after a commit that took over half the interval, the table gets as
// much time to write as the commit took, up to one interval. That stretch ends as soon as the source has no backlog,
// because waiting longer would only make the table stale.
type pace struct {
	interval time.Duration
	// ended is when the last commit ended. The next may come at due if there is no backlog, and else at stretched.
	ended, due, stretched time.Time
}

// committed sets the next commit's times from those of the last.
func (p *pace) committed(began, ended time.Time) {
	took := ended.Sub(began)
	rest := max(p.interval-took, min(took, p.interval))
	p.ended = ended
	p.due = began.Add(p.interval)
	p.stretched = ended.Add(rest)
}

func (p *pace) isStretched() bool { return p.due.Before(p.stretched) }

// next returns the time of the next commit.
func (p *pace) next(b backlog) time.Time {
	// The backlog must have been empty after the commit. Records may have come while that ran.
	if b.emptyAt.Before(p.ended) {
		return p.stretched
	}
	return p.due
}

// backlog follows whether the router has read all that the source has.
type backlog struct {
	behind map[checkpoint.Partition]bool
	// emptyAt is a time at which the source had no more than what has been read. It is zero while there is more.
	emptyAt time.Time
}

func newBacklog() backlog { return backlog{behind: map[checkpoint.Partition]bool{}} }

// read records that the router has read from a chunk. queued is how many chunks it has yet to finish.
func (b *backlog) read(chunk *source.Chunk, queued int) {
	if chunk.Next < chunk.Stable {
		b.behind[chunk.Partition] = true
	} else {
		delete(b.behind, chunk.Partition)
	}
	b.emptyAt = time.Time{}
	if len(b.behind) == 0 && queued == 0 {
		b.emptyAt = chunk.Asked
	}
}
