package decode

import (
	"bytes"
	"errors"
	"fmt"

	"lakefeed/formats/parquet/internal/encoding"
)

const (
	// maxStepEntries is the most that is decoded at once, so that a step's buffers stay in the processor's cache.
	maxStepEntries = 2048
	// minListStepEntries is the least that is decoded at once within a list, where a row may have many entries.
	minListStepEntries = 512
)

var errLevels = errors.New("the levels of nested values do not agree: the file is corrupt")

// entries are consecutive entries of one leaf, from the start of a row.
type entries struct {
	count int
	// defs and reps have the levels of each entry. Each is empty where the leaf's highest level is 0.
	defs, reps []uint8
	// values has one for each entry that is fully defined.
	values encoding.Values
}

// column decodes one chunk. It may decode more rows than a batch takes, and keeps those for the next.
type column struct {
	leaf  *Field
	pages pageReader
	page  dataPage

	decoded entries
	// rowStarts counts the decoded entries that start a row.
	rowStarts int
	// entryBytes is what any entry takes in an array, besides the content of a byte array.
	entryBytes  int
	maxRowBytes int
	// peakBytes is the highest result of size so far.
	peakBytes int
}

func errHugeRow(maxRowBytes int) error {
	return fmt.Errorf("the row is larger than %d MiB: the file is corrupt or a decompression bomb", maxRowBytes>>20)
}

// size estimates the memory of the decoded entries as an array.
func (c *column) size() int {
	size := c.decoded.count * c.entryBytes
	if c.decoded.values.Width == 0 {
		size += len(c.decoded.values.Data)
	}
	return size
}

// isExhausted reports whether all of the chunk has been decoded.
func (c *column) isExhausted() bool { return c.page.entries == 0 && c.pages.entries == 0 }

// rows counts the decoded rows that are known to be complete. Within a list, only the next row's start shows that.
func (c *column) rows() int {
	if c.leaf.lists == 0 || c.isExhausted() {
		return c.rowStarts
	}
	return max(c.rowStarts-1, 0)
}

// fill decodes until the column has the given number of rows, or has BatchBytes and at least one row.
func (c *column) fill(rows int) error {
	for c.rows() < rows && (c.rows() == 0 || c.size() < BatchBytes) {
		if c.page.entries == 0 {
			page, err := c.pages.next()
			if err != nil {
				return err
			}
			c.page = page
		}
		if err := c.decode(c.stepEntries(rows - c.rows())); err != nil {
			return err
		}
		if c.size() > c.maxRowBytes+BatchBytes {
			return errHugeRow(c.maxRowBytes)
		}
		if err := c.pages.memory.reserve(&c.peakBytes, c.size()); err != nil {
			return err
		}
	}
	return nil
}

// stepEntries chooses how many of the page's entries to decode next.
func (c *column) stepEntries(missingRows int) int {
	count := missingRows
	if c.leaf.lists > 0 {
		count = max(count, minListStepEntries)
	}
	room := BatchBytes - c.size()
	if room <= 0 { // a single row is larger than a batch
		room = BatchBytes
	}
	count = min(count, maxStepEntries, c.page.entries, max(room/c.entryBytes, 1))
	return c.page.values.Fit(count, room)
}

// decode adds the page's next entries.
func (c *column) decode(count int) error {
	rowStarts := count
	if c.leaf.lists > 0 {
		reps := encoding.Extend(&c.decoded.reps, count)
		if err := c.page.reps.Decode(reps); err != nil {
			return err
		}
		if c.decoded.reps[0] != 0 {
			return errLevels
		}
		rowStarts = countLevel(reps, 0)
	}
	values := count
	if c.leaf.defined > 0 {
		defs := encoding.Extend(&c.decoded.defs, count)
		if err := c.page.defs.Decode(defs); err != nil {
			return err
		}
		values = countLevel(defs, c.leaf.defined)
	}
	c.page.entries -= count
	c.decoded.count += count
	c.rowStarts += rowStarts
	return c.page.values.Decode(&c.decoded.values, values)
}

func countLevel(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

// head returns a view of the first decoded rows.
func (c *column) head(rows int) entries {
	head := entries{count: rows}
	if c.leaf.lists > 0 {
		head.count = len(c.decoded.reps)
		for later := c.rowStarts - rows; later > 0; later-- {
			head.count = bytes.LastIndexByte(c.decoded.reps[:head.count], 0)
		}
		head.reps = c.decoded.reps[:head.count]
	}
	values := head.count
	if c.leaf.defined > 0 {
		head.defs = c.decoded.defs[:head.count]
		values = countLevel(head.defs, c.leaf.defined)
	}
	head.values = c.decoded.values.Head(values)
	return head
}

// dropHead removes the rows that head has returned.
func (c *column) dropHead(head entries, rows int) {
	d := &c.decoded
	d.count -= head.count
	d.defs = d.defs[:copy(d.defs, d.defs[len(head.defs):])]
	d.reps = d.reps[:copy(d.reps, d.reps[len(head.reps):])]
	d.values.DropHead(head.values.Count)
	c.rowStarts -= rows
	// A caller may read many files at once, so free a buffer that one large row has enlarged.
	if d.values.Count == 0 && cap(d.values.Data) > 3*BatchBytes/2 {
		d.values.Data = nil
	}
}
