package paimon

import (
	"iter"

	"lakefeed/formats/rows"
)

// aheadBatches are about a row group of a merge.
const aheadBatches = 3

// ahead makes the next batches while the caller encodes the last, since a commit may be waiting for both.
func ahead(batches iter.Seq2[rows.Batch, error]) iter.Seq2[rows.Batch, error] {
	type result struct {
		batch rows.Batch
		err   error
	}
	return func(yield func(rows.Batch, error) bool) {
		results, unwanted := make(chan result, aheadBatches), make(chan struct{})
		go func() {
			defer close(results)
			for b, err := range batches {
				select {
				case results <- result{b, err}:
				case <-unwanted:
					return
				}
			}
		}()
		wanted := true
		for r := range results {
			if wanted && !yield(r.batch, r.err) {
				wanted = false
				close(unwanted)
			}
		}
	}
}
