package lake

import (
	"math/bits"
	"slices"

	"lakefeed/formats/rows"
)

// Collapsed is the last change of each key in a run of batches.
type Collapsed struct {
	// Puts are in source order, and PutKeys are their keys.
	Puts    []rows.Ref
	PutKeys []KeyHash
	// Deletes are the keys whose last change is a delete.
	Deletes []KeyHash
}

// Collapse reduces batches of a keyed schema to one change per key.
func Collapse(batches []rows.Batch) Collapsed {
	total := CountRows(batches)
	keys := make([]KeyHash, 0, total)
	for i := range batches {
		keys = HashKeys(keys, &batches[i], batches[i].Schema.Key)
	}

	// The rows are walked backwards, so a key's last change comes first. seen is a hash set
	// with linear probing, at most half full. A slot holds a position in keys plus one, or 0 if it is free.
	seen := make([]uint32, 2<<bits.Len(uint(total)))
	mask := uint64(len(seen) - 1)
	out := Collapsed{Puts: make([]rows.Ref, 0, total), PutKeys: make([]KeyHash, 0, total)}
	position := total
	for b := len(batches) - 1; b >= 0; b-- {
		for row := batches[b].Len - 1; row >= 0; row-- {
			position--
			key := keys[position]
			slot := key.Lo & mask
			for seen[slot] != 0 && keys[seen[slot]-1] != key {
				slot = (slot + 1) & mask
			}
			if seen[slot] != 0 {
				continue
			}
			seen[slot] = uint32(position + 1)
			if batches[b].Op(row) == rows.Delete {
				out.Deletes = append(out.Deletes, key)
			} else {
				out.Puts = append(out.Puts, rows.Ref{Batch: int32(b), Row: int32(row)})
				out.PutKeys = append(out.PutKeys, key)
			}
		}
	}
	slices.Reverse(out.Puts)
	slices.Reverse(out.PutKeys)
	return out
}

// CountRows returns the number of rows in all the batches.
func CountRows(batches []rows.Batch) (total int) {
	for i := range batches {
		total += batches[i].Len
	}
	return total
}

// AllRows returns a reference to every row of the batches, in source order.
func AllRows(batches []rows.Batch) []rows.Ref {
	picks := make([]rows.Ref, 0, CountRows(batches))
	for b := range batches {
		for row := range batches[b].Len {
			picks = append(picks, rows.Ref{Batch: int32(b), Row: int32(row)})
		}
	}
	return picks
}
