package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/checkpoint"
)

// chunkTargetBytes is the decompressed size to aim for. It is large enough to be worth handing to another goroutine,
// and small enough to stay in the processor's cache.
const chunkTargetBytes = 1536 << 10

// splitIntoChunks splits what a broker sent for a partition into chunks that start at from. It also returns the last
// batch that they cover, or nil if there is none.
func splitIntoChunks(
	p checkpoint.Partition, from int64, part *kmsg.FetchResponseTopicPartition, compression *compressionStats,
) (chunks []*Chunk, last batch, err error) {
	transactions := newTransactionFilter(part.AbortedTransactions)
	var chunk *Chunk
	var chunkBytes int64 // an estimate of its decompressed size
	data := part.RecordBatches
	for {
		b, err := firstBatch(data)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: offset %d: %w", p, from, err)
		}
		if b == nil || (part.LastStableOffset >= 0 && b.baseOffset() >= part.LastStableOffset) {
			return chunks, last, nil
		}
		data = data[len(b):]
		committed, err := transactions.holdsCommittedData(b)
		if err == nil && last != nil && b.baseOffset() < from {
			err = errMalformed // the CRC does not cover the base offset, so only this check finds damage to it
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: offset %d: %w", p, b.baseOffset(), err)
		}
		if b.lastOffset() < from {
			continue
		}

		batchBytes := compression.estimate(b)
		isFull := committed && chunkBytes > 0 && chunkBytes+batchBytes > chunkTargetBytes
		if chunk == nil || isFull {
			chunk = &Chunk{Partition: p, From: from, Stable: part.LastStableOffset, compression: compression}
			chunks = append(chunks, chunk)
			chunkBytes = 0
		}
		if committed {
			chunk.batches = append(chunk.batches, b)
			chunk.size += len(b)
			chunk.records += b.recordCount()
			chunkBytes += batchBytes
		}
		last = b
		from = b.lastOffset() + 1
		chunk.Next = from
	}
}

// compressionStats predicts the decompressed size of a topic's batches from the chunk that was read last.
type compressionStats struct {
	// percent is the decompressed size as a percentage of the compressed, and 0 until a chunk has been read.
	percent atomic.Int64
	// recordBytes is the mean decompressed size of a record.
	recordBytes atomic.Int64
}

func (s *compressionStats) observe(compressedBytes, decompressedBytes, records int) {
	s.percent.Store(max(100*int64(decompressedBytes)/int64(compressedBytes), 100))
	s.recordBytes.Store(int64(decompressedBytes / records))
}

// estimate takes the larger of two guesses, because the ratio varies with the size of the batch, and the record
// size varies with the data.
func (s *compressionStats) estimate(b batch) int64 {
	if b.codec() == codecNone {
		return int64(len(b))
	}
	const initialPercent = 3200 // that of Debezium events with schemas, which compress very well
	byRatio := int64(len(b)) * cmp.Or(s.percent.Load(), initialPercent) / 100
	byRecords := int64(b.recordCount()) * s.recordBytes.Load()
	return max(byRatio, byRecords)
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// transactionFilter finds the aborted batches of one response, which it must see in order. The broker sends them
// like any others, with a list of where each aborted transaction begins. An aborted transaction lasts until its
// producer's next abort marker.
type transactionFilter struct {
	// upcoming holds the aborted transactions that begin after the batches seen so far, in order.
	upcoming []abortedTransaction
	// inAborted holds the IDs of the producers that are inside an aborted transaction.
	inAborted map[int64]bool
}

func newTransactionFilter(aborted []abortedTransaction) transactionFilter {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return transactionFilter{upcoming: aborted, inAborted: map[int64]bool{}}
}

// holdsCommittedData is false for control batches, aborted ones and empty ones. It checks the CRC of those,
// because nobody will read them.
func (f *transactionFilter) holdsCommittedData(b batch) (bool, error) {
	for len(f.upcoming) > 0 && f.upcoming[0].FirstOffset <= b.lastOffset() {
		f.inAborted[f.upcoming[0].ProducerID] = true
		f.upcoming = f.upcoming[1:]
	}
	switch {
	case b.has(flagControl):
		aborts, err := b.abortsTransaction()
		if aborts {
			delete(f.inAborted, b.producerID())
		}
		return false, err
	case b.recordCount() == 0, b.has(flagTransactional) && f.inAborted[b.producerID()]:
		return false, b.verify()
	default:
		return true, nil
	}
}
