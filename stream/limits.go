package stream

import "runtime"

const (
	mebibyte = 1 << 20
	// cellBytes is about what a number or a null takes in a batch.
	cellBytes = 8
)

// limits share out a pipeline's memory. Together they stay near half of it,
// which leaves the rest to encoders and the garbage collector.
type limits struct {
	fetchBytes int
	// queued is how many chunks may be between the brokers and the tables' buffers.
	queued int
	// queuedBytes bounds their size as fetched, and cells the rows that each is decoded into at a time.
	queuedBytes int64
	cells       int
	workers     int
	// rowGroup is the buffer at which one table is written out, and buffered the sum at which the largest are.
	rowGroup, buffered int64
	// open is the memory of unfinished files.
	open int64
	// pending is the memory, held until a commit, that brings the commit forward.
	pending int64
	// upkeep is the memory of a maintenance pass.
	upkeep int64
}

// SetMemory changes the share of the budget of a pipeline that runs.
func (p *Pipeline) SetMemory(memory int64) { p.memory.Store(memory) }

func (p *Pipeline) currentLimits() limits { return limitsFor(p.memory.Load()) }

func limitsFor(memory int64) limits {
	queued := int(min(max(memory/(48*mebibyte), 2), 64))
	return limits{
		fetchBytes:  int(min(max(memory/256, mebibyte), 16*mebibyte)),
		queued:      queued,
		queuedBytes: max(memory/12, 4*mebibyte),
		cells:       int(min(max(memory/512, 128<<10), 1<<20)),
		workers:     min(runtime.GOMAXPROCS(0), queued),
		rowGroup:    min(max(memory/20, mebibyte), 256*mebibyte),
		buffered:    max(memory/6, mebibyte),
		open:        max(memory/10, mebibyte),
		upkeep:      memory / 8,
		pending:     max(memory/16, mebibyte),
	}
}
