package stream

import (
	"time"

	"lakefeed/checkpoint"
	"lakefeed/stream/source"
)

// pace says when one table may commit again. The interval counts from a commit's start. After a slow commit it
// stretches, so that writing has its share of the time. It does so only until the backlog is read, since a longer wait
// makes the next commit slower still.
type pace struct {
	interval time.Duration
	// ended is when the last commit did. The next may come at due if there is no backlog, and else at stretched.
	ended, due, stretched time.Time
}

// committed takes in the times of a commit.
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
	// A chunk that waited through the commit does not tell where the log ends now.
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

// read takes in a chunk, after which so many more are queued.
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
