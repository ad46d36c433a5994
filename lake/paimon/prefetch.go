package paimon

import (
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// prefetchBatches is how many batches prefetch may run ahead: about one row group of a merge.
const prefetchBatches = 3

// prefetch reads batches ahead on another goroutine, so that merging and encoding overlap. A commit may be waiting for
// both.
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
		// The loop drains results even after yield has returned false, so that the goroutine ends before the iterator.
		for r := range results {
			if wanted && !yield(r.batch, r.err) {
				wanted = false
				close(stopped)
			}
		}
	}
}
