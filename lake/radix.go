package lake

import (
	"math/bits"

	"lakefeed/formats/rows"
)

// The heads of keys mostly differ in few bits, and a pass for each digit of those costs far less than comparing them.

const (
	digitBits = 11
	// minRadixItems is the count from which the passes' tables pay.
	minRadixItems = 1024
)

// sortItem is a row with the head of its key.
type sortItem struct {
	head uint64
	rows.Ref
}

// radixSort returns the items in the order of their heads, and equal ones in the order given. It overwrites items.
func radixSort(items []sortItem) []sortItem {
	const mask = 1<<digitBits - 1
	var differing uint64
	for i := range items {
		differing |= items[i].head ^ items[0].head
	}
	spare := make([]sortItem, len(items))
	for differing != 0 {
		shift := bits.TrailingZeros64(differing) & 63
		differing &^= mask << shift
		var next [mask + 1]int
		for i := range items {
			next[items[i].head>>shift&mask]++
		}
		start := 0
		for digit, count := range &next {
			next[digit], start = start, start+count
		}
		for _, it := range items {
			at := &next[it.head>>shift&mask]
			spare[*at] = it
			*at++
		}
		items, spare = spare, items
	}
	return items
}
