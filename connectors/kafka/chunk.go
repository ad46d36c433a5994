package kafka

import (
	"fmt"
	"math"
	"time"

	"lakefeed/checkpoint"
)

// Chunk is a run of whole record batches of one partition, still compressed.
type Chunk struct {
	Partition checkpoint.Partition
	// The chunk covers offsets [From, Next), and From is the previous chunk's Next. Transaction markers, aborted
	// records and compaction leave gaps, so it may hold no records at all.
	From, Next int64
	// Stable is the partition's last stable offset, as it was at some time after Asked.
	Stable int64
	// Asked is when the fetch request was sent.
	Asked time.Time

	batches     []batch // those with committed data
	size        int
	records     int
	compression *compressionStats
	buffer      *buffer // the response that batches point into
	released    bool
}

// Size returns the number of compressed bytes held.
func (c *Chunk) Size() int { return c.size }

// MaxRecords bounds the number of records that Read visits.
func (c *Chunk) MaxRecords() int { return c.records }

// Read visits the committed records in order, with timestamps in Unix milliseconds, and returns the fingerprint of the
// last. A nil key or value is null. The slices stay valid until the next Read with this scratch or, since uncompressed
// records are not copied, until Release. A chunk may be read more than once.
func (c *Chunk) Read(
	scratch *Scratch, visit func(offset, timestamp int64, key, value []byte),
) (checkpoint.Fingerprint, error) {
	last, _, err := c.ReadPart(scratch, c.From, math.MaxInt, visit)
	return last, err
}

// ReadPart is Read from an offset. It starts no further batch once more than maxBytes have been decompressed.
// It also returns the offset at which the rest begins, which is Next if there is none.
func (c *Chunk) ReadPart(
	scratch *Scratch, from int64, maxBytes int, visit func(offset, timestamp int64, key, value []byte),
) (last checkpoint.Fingerprint, next int64, err error) {
	if c.released {
		return last, 0, fmt.Errorf("%s: the chunk at offset %d was read after its release", c.Partition, c.From)
	}
	scratch.reset()
	newest := record{offset: noOffset}
	var compressedBytes, compressedRecords int
	next = c.Next
	for _, b := range c.batches {
		if b.lastOffset() < from {
			continue
		}
		if scratch.decompressedBytes > maxBytes {
			next = b.baseOffset()
			break
		}
		visited, err := b.read(scratch, from, visit)
		if err != nil {
			return last, 0, fmt.Errorf("%s: offset %d: %w", c.Partition, b.baseOffset(), err)
		}
		if visited.offset != noOffset {
			newest = visited
		}
		if b.codec() != codecNone {
			compressedBytes += len(b)
			compressedRecords += b.recordCount()
		}
	}
	if compressedRecords > 0 {
		c.compression.observe(compressedBytes, scratch.decompressedBytes, compressedRecords)
	}
	scratch.lastHeaders = newest.headers
	return newest.fingerprint(), next, nil
}

// Release lets the chunk's memory be reused for a later response. Without it the memory is simply collected.
func (c *Chunk) Release() {
	if c.buffer != nil {
		c.buffer.release()
	}
	c.buffer = nil
	c.batches = nil
	c.released = true
}
