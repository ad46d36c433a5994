package lake

import (
	"math/bits"

	"lakefeed/formats/rows"
)

const (
	// digitBits is how many bits of the heads one pass sorts by.
	digitBits = 11
	// minRadixItems is the count from which a radix sort is faster than comparing.
	minRadixItems = 1024
)

// sortItem is a row with the head of its key.
type sortItem struct {
	head uint64
	rows.Ref
}

// radixSort returns the items in the order of their heads, and equal ones in the order given. It overwrites items.
// Heads mostly differ in few bits, so it makes a pass only for the digits in which they do, lowest first.
func radixSort(items []sortItem) []sortItem {
	const mask = 1<<digitBits - 1
	var differing uint64
	for i := range items {
		differing |= items[i].head ^ items[0].head
	}
	scratch := make([]sortItem, len(items))
	for differing != 0 {
		// The & 63 changes no value. It tells the compiler that the shifts below are in range.
		shift := bits.TrailingZeros64(differing) & 63
		differing &^= mask << shift
		// next first counts each digit's items, and then says where the digit's next item goes.
		var next [mask + 1]int
		for i := range items {
			next[(items[i].head>>shift)&mask]++
		}
		start := 0
		for digit, count := range &next {
			next[digit] = start
			start += count
		}
		for _, it := range items {
			at := &next[(it.head>>shift)&mask]
			scratch[*at] = it
			*at++
		}
		items, scratch = scratch, items
	}
	return items
}
