package stream

import (
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
)

// pace decides when to commit. The interval counts from a commit's start. After a slow commit it stretches, so that
// reading has its share of the time, but only until the backlog is read: a longer wait makes the next commit slower still.
type pace struct {
	interval time.Duration
	// ended is when the last commit did. The next comes at latest, or from due on if nothing is left to read.
	ended, due, latest time.Time
	behind             map[checkpoint.Partition]struct{}
}

func newPace(interval time.Duration) *pace {
	return &pace{interval: interval, behind: map[checkpoint.Partition]struct{}{}}
}

// committed returns the time of the next commit.
func (p *pace) committed(began, ended time.Time) time.Time {
	took := ended.Sub(began)
	p.ended, p.due, p.latest = ended, began.Add(p.interval), ended.Add(max(p.interval-took, min(took, p.interval)))
	return p.latest
}

// read takes in a chunk, after which so many more are queued. It reports whether that brings the next commit forward to due.
func (p *pace) read(chunk *kafka.Chunk, queued int) bool {
	if chunk.Next < chunk.Stable {
		p.behind[chunk.Partition] = struct{}{}
	} else {
		delete(p.behind, chunk.Partition)
	}
	// A chunk that waited through the commit does not tell where the log ends now.
	if !p.due.Before(p.latest) || len(p.behind) > 0 || queued > 0 || chunk.Asked.Before(p.ended) {
		return false
	}
	p.latest = p.due
	return true
}
