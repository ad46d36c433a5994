package kafka

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

// chunkTarget is the decompressed size to aim for: enough to repay a hand-over, little enough to stay in cache.
const chunkTarget = 1536 << 10

// Chunk is a run of whole record batches of one partition, still compressed.
type Chunk struct {
	Partition checkpoint.Partition
	// The chunk covers offsets [From, Next), and From is the previous chunk's Next. Transaction markers, aborted
	// records and compaction leave gaps, so it may hold no records at all.
	From, Next int64
	// Stable is the last stable offset at the time of the fetch, which was no earlier than Asked.
	Stable int64
	Asked  time.Time

	batches  []batch // those with committed data
	size     int
	records  int
	density  *density
	buffer   *buffer
	released bool
}

// Size returns the number of compressed bytes held.
func (c *Chunk) Size() int { return c.size }

// MaxRecords bounds the number of records that Read visits.
func (c *Chunk) MaxRecords() int { return c.records }

// Read visits the committed records in order, with timestamps in Unix milliseconds, and returns the fingerprint of the
// last. A nil key or value is null. The slices stay valid until the next Read with this scratch or, since uncompressed
// records are not copied, until Release. A chunk may be read more than once.
func (c *Chunk) Read(scratch *Scratch, visit func(offset, timestamp int64, key, value []byte)) (checkpoint.Fingerprint, error) {
	last, _, err := c.ReadPart(scratch, c.From, math.MaxInt, visit)
	return last, err
}

// ReadPart is Read from an offset, and stops after the batch with which more than maxBytes have been decompressed.
// It also returns the offset at which the rest begins, which is Next if there is none.
func (c *Chunk) ReadPart(
	scratch *Scratch, from int64, maxBytes int, visit func(offset, timestamp int64, key, value []byte),
) (last checkpoint.Fingerprint, next int64, err error) {
	if c.released {
		return last, 0, fmt.Errorf("%s: the chunk at offset %d was read after its release", c.Partition, c.From)
	}
	scratch.reset()
	newest := record{offset: -1}
	var compressed, records int
	next = c.Next
	for _, b := range c.batches {
		if b.lastOffset() < from {
			continue
		}
		if scratch.inflated > maxBytes {
			next = b.baseOffset()
			break
		}
		visited, err := b.read(scratch, from, visit)
		if err != nil {
			return last, 0, fmt.Errorf("%s: offset %d: %w", c.Partition, b.baseOffset(), err)
		}
		if visited.offset >= 0 {
			newest = visited
		}
		if b.codec() != codecNone {
			compressed, records = compressed+len(b), records+b.recordCount()
		}
	}
	if records > 0 {
		c.density.observe(compressed, scratch.inflated, records)
	}
	scratch.lastHeaders = newest.headers
	return newest.fingerprint(), next, nil
}

// Release lets the chunk's memory be reused for a later response. Without it the memory is simply collected.
func (c *Chunk) Release() {
	if c.buffer != nil {
		c.buffer.release()
	}
	c.buffer, c.batches, c.released = nil, nil, true
}

// density is what reading a topic has shown of how its batches inflate.
type density struct{ percent, recordSize atomic.Int64 }

func (d *density) observe(compressed, inflated, records int) {
	d.percent.Store(max(100*int64(inflated)/int64(compressed), 100))
	d.recordSize.Store(int64(inflated / records))
}

// estimate takes the larger of two guesses, because the ratio varies with the size of the batch and the record size
// with the data. Until a chunk has been read it assumes the ratio of Debezium events with schemas.
func (d *density) estimate(b batch) int64 {
	if b.codec() == codecNone {
		return int64(len(b))
	}
	percent := cmp.Or(d.percent.Load(), 3200)
	return max(int64(len(b))*percent/100, int64(b.recordCount())*d.recordSize.Load())
}

// cut splits what a broker sent for a partition into chunks that start at from. It also returns the last batch covered.
func cut(p checkpoint.Partition, from int64, part *kmsg.FetchResponseTopicPartition, d *density) (chunks []*Chunk, last batch, err error) {
	transactions := newTransactionFilter(part.AbortedTransactions)
	var chunk *Chunk
	var estimated int64
	for data := part.RecordBatches; ; {
		b, err := firstBatch(data)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: offset %d: %w", p, from, err)
		}
		if b == nil || part.LastStableOffset >= 0 && b.baseOffset() >= part.LastStableOffset {
			return chunks, last, nil
		}
		data = data[len(b):]
		wanted, err := transactions.admits(b)
		if err == nil && last != nil && b.baseOffset() < from {
			err = errMalformed // the CRC does not cover the base offset
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: offset %d: %w", p, b.baseOffset(), err)
		}
		if b.lastOffset() < from {
			continue
		}

		var size int64
		if wanted {
			size = d.estimate(b)
		}
		if chunk == nil || wanted && estimated > 0 && estimated+size > chunkTarget {
			chunk, estimated = &Chunk{Partition: p, From: from, Stable: part.LastStableOffset, density: d}, 0
			chunks = append(chunks, chunk)
		}
		if wanted {
			chunk.batches = append(chunk.batches, b)
			chunk.size += len(b)
			chunk.records += b.recordCount()
			estimated += size
		}
		last, from = b, b.lastOffset()+1
		chunk.Next = from
	}
}

// transactionFilter follows one response's batches in order. The broker sends aborted records like any others, with a
// list of where each aborted transaction begins; each lasts until its producer's next abort marker.
type transactionFilter struct {
	ahead    []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting map[int64]bool // by producer id
}

func newTransactionFilter(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) transactionFilter {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return transactionFilter{ahead: aborted, aborting: map[int64]bool{}}
}

// admits reports whether a batch holds committed data. It checks the CRC of those it drops, as nothing else will.
func (f *transactionFilter) admits(b batch) (bool, error) {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset <= b.lastOffset() {
		f.aborting[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	switch {
	case b.has(flagControl):
		aborts, err := b.abortsTransaction()
		if aborts {
			delete(f.aborting, b.producerID())
		}
		return false, err
	case b.recordCount() == 0, b.has(flagTransactional) && f.aborting[b.producerID()]:
		return false, b.verify()
	}
	return true, nil
}
