package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/checkpoint"
)

// A cursor must never run on into a log that is not the one it has been reading. Three checks see to that:
//
//   - Fetches name the topic by id and state the leader's epoch, so a new topic or a new leader makes them fail.
//   - After any failure the origin is compared with fresh metadata, and the last batch read with the leader's copy.
//   - Where a broker cannot fetch by id, those comparisons follow every fetch that brought records.

// settleTime is how long bad news must last to be believed: metadata spreads slowly, and a new leader's high watermark
// can lag.
const settleTime = 1500 * time.Millisecond

var errUnconfirmed = errors.New("to be confirmed")

type doubt struct{ since time.Time }

// weigh returns a finding as it is once it has lasted, and until then as a passing failure. Nil clears the doubt.
func (d *doubt) weigh(finding error) error {
	switch {
	case finding == nil:
		d.since = time.Time{}
		return nil
	case d.since.IsZero():
		d.since = time.Now()
	case time.Since(d.since) >= settleTime:
		return finding
	}
	return unavailable("%w: %v", errUnconfirmed, finding)
}

func (c *cursor) checkOrigin(cluster *layout) error {
	topic, exists := cluster.topics[c.partition.Topic]
	if topic.err != nil {
		return topic.err
	}
	differ := func(ours, theirs string) bool { return ours != "" && theirs != "" && ours != theirs }
	var finding error
	switch _, hasPartition := topic.leaders[c.partition.ID]; {
	case !exists:
		finding = fmt.Errorf("%w: %s no longer exists", ErrTopicChanged, c.partition.Topic)
	case differ(c.origin.ClusterID, topic.origin.ClusterID):
		finding = fmt.Errorf("%w: %s was read from cluster %s, but broker %s belongs to cluster %s",
			ErrTopicChanged, c.partition.Topic, c.origin.ClusterID, cluster.source, topic.origin.ClusterID)
	case differ(c.origin.TopicID, topic.origin.TopicID):
		finding = fmt.Errorf("%w: %s was deleted and recreated (its id was %s and is now %s)",
			ErrTopicChanged, c.partition.Topic, c.origin.TopicID, topic.origin.TopicID)
	case !hasPartition:
		finding = fmt.Errorf("%w: partition %s no longer exists", ErrTopicChanged, c.partition)
	default:
		c.origin.ClusterID = cmp.Or(c.origin.ClusterID, topic.origin.ClusterID)
		c.origin.TopicID = cmp.Or(c.origin.TopicID, topic.origin.TopicID)
	}
	return c.originDoubt.weigh(finding)
}

// anchor remembers the batch that holds the offset just below a cursor. The zero value stands for none.
type anchor struct {
	baseOffset, lastOffset int64
	leaderEpoch            int32
	crc                    uint32
	records, size          int
}

func anchorOf(b batch) anchor {
	return anchor{b.baseOffset(), b.lastOffset(), b.leaderEpoch(), b.crc(), b.recordCount(), len(b)}
}

// replacedBy reports whether the batch now at the anchor's place cannot be the same one, even compacted.
func (a anchor) replacedBy(now anchor, sameTopic bool) bool {
	switch {
	case a == anchor{}, a.crc == now.crc && a.baseOffset == now.baseOffset:
		return false
	case a.leaderEpoch != now.leaderEpoch:
		return true
	case sameTopic:
		return false // within one topic, only one leader ever writes an offset in a given epoch
	}
	// Compaction keeps the offset range of a batch, and changes its number of records.
	return a.baseOffset != now.baseOffset || a.lastOffset != now.lastOffset || a.records == now.records
}

// verify checks that the broker's logs reach the cursors and hold their anchors, and leaves a fault where not.
func (r *brokerReader) verify(ctx context.Context, cursors []*cursor) {
	const usualBatchSize = 64 << 10
	var wants []want
	byPartition := map[checkpoint.Partition]*cursor{}
	for _, c := range cursors {
		if c.offset > 0 || c.failures > 0 {
			byPartition[c.partition] = c
			wants = append(wants, want{c.partition, c.route, max(c.offset-1, 0), cmp.Or(c.anchor.size, usualBatchSize)})
		}
	}
	var unplaced []*cursor
	pending := map[*cursor]bool{}
	err := r.client.peek(ctx, r.address, wants, r.maxBytes, func(p checkpoint.Partition, g glimpse) {
		c := byPartition[p]
		if g.batch != nil {
			c.fault = c.checkAnchor(g.batch)
		} else if c.fault = g.err; g.err == nil {
			unplaced, pending[c] = append(unplaced, c), g.pending && c.offset > 0
		}
	})
	if err != nil {
		blame(cursors, err)
		return
	}
	if len(unplaced) == 0 {
		return
	}
	bounds, err := r.client.boundsFrom(ctx, r.address, partitionsOf(unplaced))
	for _, c := range unplaced {
		if c.fault = err; err == nil {
			c.fault = c.checkRange(bounds[c.partition])
		}
		if c.fault == nil && pending[c] {
			c.fault = unavailable("broker %s: the high watermark of %s was lagging", r.address, c.partition)
		}
	}
}

func (c *cursor) checkAnchor(b batch) error {
	c.rangeDoubt = doubt{}
	if b.baseOffset() >= c.offset {
		return nil // compacted away
	}
	now := anchorOf(b)
	if c.anchor.replacedBy(now, c.origin.TopicID != "") {
		return fmt.Errorf("%w: %s holds other records at offset %d than were read there, so it was truncated or recreated",
			ErrTopicChanged, c.partition, c.offset-1)
	}
	c.anchor = now
	return nil
}

func (c *cursor) checkRange(bounds Bounds) error {
	outside := &OutOfRangeError{Partition: c.partition, Offset: c.offset, Bounds: bounds}
	switch {
	case c.offset < bounds.Start:
		return outside
	case c.offset <= bounds.End:
		return c.rangeDoubt.weigh(nil)
	case c.anchor == anchor{}:
		return c.rangeDoubt.weigh(outside)
	}
	return c.rangeDoubt.weigh(fmt.Errorf("%w: the log was truncated or recreated: %w", ErrTopicChanged, outside))
}

// verifyNames follows a fetch by name, and checks that each name still meant the same topic.
func (r *brokerReader) verifyNames(ctx context.Context, cursors []*cursor) {
	if len(cursors) == 0 {
		return
	}
	cluster, err := r.client.layoutFrom(ctx, r.address, topicsOf(partitionsOf(cursors)))
	if err != nil {
		blame(cursors, err)
		return
	}
	var withoutID []*cursor
	for _, c := range cursors {
		if c.fault = c.checkOrigin(cluster); c.fault == nil && c.origin.TopicID == "" {
			withoutID = append(withoutID, c)
		}
	}
	r.verify(ctx, withoutID)
}
