package partial

// This file reads the log for what else has happened to a row, where the table cannot say.

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// rowID stands for one row of a source.
type rowID = xxh3.Uint128

// History finds the events of a row in the log. It is not safe for concurrent use.
type History struct {
	Survey *survey.Survey
	// Reader reads the pipeline's event format.
	Reader envelopes.Reader
	// SchemaOf returns a table's newest schema, or nil.
	SchemaOf func(lake.Name) *rows.Schema
}

// identify returns the IDs of the row that a record is about. The first is made of its source and key. The last is
// made of the record's key alone, which is all that an unreadable record has. whole says that the record gives all of
// the row, or deletes it.
func (h *History) identify(topic string, record events.Record) (ids []rowID, whole bool) {
	defer h.Reader.Release()
	var event envelopes.Event
	if record.Value != nil && h.Reader.Read(record.Value, &event) == nil && len(event.Rows) > 0 {
		key := record.Key
		if len(key) == 0 {
			key = events.KeyText(&event, h.keyNames(topic, &event))
		}
		if len(key) > 0 {
			ids = append(ids, xxh3.Hash128(fmt.Appendf(nil, "%q %s", events.SourceOf(&event), key)))
		}
		whole = events.IsWhole(&event, h.Reader.Traits())
	}
	if len(record.Key) > 0 {
		ids = append(ids, xxh3.Hash128(record.Key))
	}
	return ids, whole
}

// keyNames returns the key columns that the event names, or else those of its table.
func (h *History) keyNames(topic string, event *envelopes.Event) []string {
	if names := event.KeyColumns(); names != nil {
		return names
	}
	to, _ := h.Survey.Routes.Route(topic, events.SourceOf(event))
	if to.Dropped() {
		return nil
	}
	if configured := to.Rules.Options.Key; len(configured) > 0 {
		return configured
	}
	if schema := h.SchemaOf(to.Table); schema != nil {
		return events.KeyNames(schema)
	}
	return nil
}

// AreReplacedLater reports whether the log has, for each unfilled row, a later event that deletes it or gives all
// of it. A backfill never brings a row that was deleted before it ran, so an earlier update of such a row must not
// wait for one.
func (h *History) AreReplacedLater(ctx context.Context, unfilled []Unfilled) (bool, error) {
	// pending holds the offset of each row's unfilled change.
	pending := map[checkpoint.Partition]map[rowID]int64{}
	for _, row := range unfilled {
		if !row.IsLast {
			continue
		}
		p := row.Record.From()
		ids, _ := h.identify(p.Topic, row.Record.AsRecord())
		if len(ids) == 0 {
			return false, nil
		}
		if pending[p] == nil {
			pending[p] = map[rowID]int64{}
		}
		pending[p][ids[0]] = row.Record.Offset
	}
	if len(pending) == 0 {
		return true, nil
	}
	partitions := checkpoint.Sorted(pending)
	logs, err := h.Survey.Source.Logs(ctx, partitions)
	if err != nil {
		return false, err
	}
	for _, p := range partitions {
		if err := h.removeReplaced(ctx, p, pending[p], logs[p].Stable); err != nil || len(pending[p]) > 0 {
			return false, err
		}
	}
	return true, nil
}

// removeReplaced removes from pending the rows that have a later whole event below end.
func (h *History) removeReplaced(
	ctx context.Context, p checkpoint.Partition, pending map[rowID]int64, end int64,
) error {
	from := end
	for _, offset := range pending {
		from = min(from, offset)
	}
	return h.Survey.Reread(ctx, p, from, end, func(chunk events.Chunk) error {
		for _, record := range chunk.Records {
			ids, whole := h.identify(p.Topic, record)
			if whole && len(ids) > 0 && record.Offset > pending[ids[0]] {
				delete(pending, ids[0])
			}
		}
		if len(pending) == 0 {
			return source.ErrStopReading
		}
		return nil
	})
}
