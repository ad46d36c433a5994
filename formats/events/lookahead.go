package events

import (
	"bytes"
	"cmp"
	"slices"

	"lakefeed/formats/events/envelopes"
)

// lookahead remembers how far the next records were found to be ordinary, so that each is looked at once.
type lookahead struct {
	keys keyRun
	// deleted is the index of the next unwrapped row that may be deleted.
	deleted int
}

var notDeleted = []byte(`"` + envelopes.DeletedColumn + `":"false"`)

// applyFastPath follows a record that has become a row of t. It offers the fast path, which looks only at values, the
// records that need none of the general path's other checks.
func (d *Decoder) applyFastPath(t *target) {
	e := &d.event
	needsOldKey := len(t.plan.beyondSource) > 0 && e.Blanks
	keyedByMetadata := slices.ContainsFunc(t.root.keys, func(s *slot) bool { return s.isMetadata })
	if d.rewritten || needsOldKey || keyedByMetadata || t.plan.leavesOutShard() || e.Unwrapped && e.Op == envelopes.Delete {
		return
	}
	all := d.chunk.Records
	end := d.index + 1 + min(len(all)-d.index-1, max(0, d.config.MaxCells-d.cells)/t.width)
	if d.isChange(t) && t.options.Mode != ChangeLog {
		end = min(end, d.lookahead.keys.end)
	}
	if e.Unwrapped {
		end = min(end, d.nextDeleted())
	}
	if stop := t.table.Stop; stop != nil {
		first, _ := slices.BinarySearchFunc(all, stop.Offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		end = min(end, first)
	}
	d.chunk.Records = all[:max(end, d.index+1)]
	d.applyLikeRecords(t)
	d.chunk.Records = all
}

// nextDeleted returns the index of the first record after the present one that does not say that it is not deleted.
func (d *Decoder) nextDeleted() int {
	records, next := d.chunk.Records, &d.lookahead.deleted
	if *next <= d.index {
		*next = d.index + 1
		for *next < len(records) && bytes.Contains(records[*next].Value, notDeleted) {
			*next++
		}
	}
	return *next
}
