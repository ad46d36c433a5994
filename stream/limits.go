package stream

import "runtime"

const (
	mebibyte = 1 << 20
	// cellBytes is about what a number or a null takes in a batch.
	cellBytes = 8

	// writerSlots bounds the tables that write or commit at the same time. A task takes a slot for each mebibyte of
	// its rows, up to maxTaskSlots. So many small commits wait for the store together, and few large ones take memory.
	writerSlots  = 64
	maxTaskSlots = 8
)

// limits share out a pipeline's memory. Together they stay near half of it, which leaves the rest to encoders and
// the garbage collector.
type limits struct {
	// fetchBytes is the size of one fetch from the source.
	fetchBytes int
	// queuedChunks and queuedBytes bound the reader's queue. The bytes are those of the chunks as fetched.
	queuedChunks int
	queuedBytes  int64
	// cells bounds the cells (rows times columns) of one decoded part.
	cells    int
	decoders int
	// rowGroup is the buffer size at which one table is flushed.
	rowGroup int64
	// waitingRows bounds the rows in all tables' buffers and all writers' queues.
	waitingRows int64
	// openFiles is the memory of unfinished files.
	openFiles int64
	// pendingCommit bounds the memory that only a commit frees. At this limit the tables commit early.
	pendingCommit int64
	// maintenance is the memory of a maintenance pass.
	maintenance int64
}

func limitsFor(memory int64) limits {
	queuedChunks := int(clamp(memory/(48*mebibyte), 2, 64))
	return limits{
		fetchBytes:    int(clamp(memory/256, mebibyte, 16*mebibyte)),
		queuedChunks:  queuedChunks,
		queuedBytes:   max(memory/12, 4*mebibyte),
		cells:         CellLimit(memory),
		decoders:      min(runtime.GOMAXPROCS(0), queuedChunks),
		rowGroup:      clamp(memory/20, mebibyte, 256*mebibyte),
		waitingRows:   max(memory/6, mebibyte),
		openFiles:     max(memory/10, mebibyte),
		pendingCommit: max(memory/16, mebibyte),
		maintenance:   memory / 8,
	}
}

// CellLimit returns how many cells a decoder may make at a time, under a budget of memory bytes.
func CellLimit(memory int64) int { return int(clamp(memory/512, 128<<10, 1<<20)) }

func clamp(value, least, most int64) int64 { return min(max(value, least), most) }
