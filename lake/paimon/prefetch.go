package paimon

import (
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// prefetchBatches are about one row group of a merge.
const prefetchBatches = 3

// prefetch makes the next batches on another goroutine while the caller encodes the last,
// since a commit may be waiting for both.
func prefetch(batches datafile.Batches) datafile.Batches {
	type result struct {
		batch rows.Batch
		err   error
	}
	return func(yield func(rows.Batch, error) bool) {
		results := make(chan result, prefetchBatches)
		stopped := make(chan struct{})
		go func() {
			defer close(results)
			for b, err := range batches {
				select {
				case results <- result{b, err}:
				case <-stopped:
					return
				}
			}
		}()
		wanted := true
		// The loop outlasts the caller's interest, so that the goroutine has ended when it returns.
		for r := range results {
			if wanted && !yield(r.batch, r.err) {
				wanted = false
				close(stopped)
			}
		}
	}
}
