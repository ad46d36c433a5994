package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/checkpoint"
)

// A cursor must never continue in a log other than the one it has been reading. That could happen after a topic is
// recreated, or after an unclean election truncates a partition. Three checks prevent it:
//
//   - Fetches name the topic by ID and state the leader's epoch, so a new topic or a new leader makes them fail.
//   - After any failure, checkOrigin compares the cursor's origin with fresh metadata, and verifyLogs compares the
//     last batch read with the leader's copy.
//   - If a broker cannot fetch by ID, verifyTopicNames makes those comparisons after each fetch that brought records.

// confirmationTime is how long a sign of a changed log must last before it ends the fetch. Metadata takes time to
// spread, and a new leader's high watermark can lag.
const confirmationTime = 1500 * time.Millisecond

var errUnconfirmed = errors.New("to be confirmed")

// confirmation delays a permanent error until it has been seen for confirmationTime without a break.
type confirmation struct{ firstSeen time.Time }

// confirm returns err once it has lasted long enough, and until then a transient error.
func (c *confirmation) confirm(err error) error {
	if c.firstSeen.IsZero() {
		c.firstSeen = time.Now()
	}
	if time.Since(c.firstSeen) >= confirmationTime {
		return err
	}
	return unavailable("%w: %v", errUnconfirmed, err)
}

// reset records that the error has gone.
func (c *confirmation) reset() { c.firstSeen = time.Time{} }

// checkOrigin fails if the cursor's partition is gone or has another origin. It also fills in the IDs that the
// cursor's origin lacks.
func (c *cursor) checkOrigin(cluster *clusterMetadata) error {
	topic := cluster.topics[c.partition.Topic]
	if topic.err != nil {
		return topic.err
	}
	if err := c.compareOrigin(cluster); err != nil {
		return c.originChanged.confirm(err)
	}
	c.originChanged.reset()
	c.origin.ClusterID = cmp.Or(c.origin.ClusterID, topic.origin.ClusterID)
	c.origin.TopicID = cmp.Or(c.origin.TopicID, topic.origin.TopicID)
	return nil
}

// compareOrigin is the comparison behind checkOrigin. It reports a difference at once, and changes nothing.
func (c *cursor) compareOrigin(cluster *clusterMetadata) error {
	topic, hasTopic := cluster.topics[c.partition.Topic]
	_, hasPartition := topic.leaders[c.partition.ID]
	differ := func(ours, theirs string) bool { return ours != "" && theirs != "" && ours != theirs }
	switch {
	case !hasTopic:
		return fmt.Errorf("%w: %s no longer exists", ErrTopicChanged, c.partition.Topic)
	case differ(c.origin.ClusterID, topic.origin.ClusterID):
		return fmt.Errorf("%w: %s was read from cluster %s, but broker %s belongs to cluster %s",
			ErrTopicChanged, c.partition.Topic, c.origin.ClusterID, cluster.broker, topic.origin.ClusterID)
	case differ(c.origin.TopicID, topic.origin.TopicID):
		return fmt.Errorf("%w: %s was deleted and recreated (its id was %s and is now %s)",
			ErrTopicChanged, c.partition.Topic, c.origin.TopicID, topic.origin.TopicID)
	case !hasPartition:
		return fmt.Errorf("%w: partition %s no longer exists", ErrTopicChanged, c.partition)
	default:
		return nil
	}
}

// batchIdentity is what a cursor keeps of a batch in order to recognise it later. The zero value stands for none.
type batchIdentity struct {
	baseOffset, lastOffset int64
	leaderEpoch            int32
	crc                    uint32
	records, size          int
}

func identityOf(b batch) batchIdentity {
	return batchIdentity{
		baseOffset:  b.baseOffset(),
		lastOffset:  b.lastOffset(),
		leaderEpoch: b.leaderEpoch(),
		crc:         b.crc(),
		records:     b.recordCount(),
		size:        len(b),
	}
}

// replacedBy reports whether the batch that is found at this one's offsets cannot be this one, even compacted.
// sameTopic says that topic IDs have ruled out a recreated topic.
func (known batchIdentity) replacedBy(found batchIdentity, sameTopic bool) bool {
	switch {
	case known == batchIdentity{}, known.crc == found.crc && known.baseOffset == found.baseOffset:
		return false
	case known.leaderEpoch != found.leaderEpoch:
		return true
	case sameTopic:
		return false // within one topic, only one leader ever writes an offset in a given epoch
	}
	mayBeCompacted := known.baseOffset == found.baseOffset && known.lastOffset == found.lastOffset &&
		known.records != found.records
	return !mayBeCompacted
}

// verifyLogs checks that the broker's logs reach the cursors and still hold the batches last read. It sets the err
// of each cursor for which they do not.
func (r *brokerReader) verifyLogs(ctx context.Context, cursors []*cursor) {
	const usualBatchSize = 64 << 10
	var peeks []partitionFetch
	cursorOf := byPartition[*cursor]{}
	for _, c := range cursors {
		// A cursor at offset 0 has no batch before it, but after a failure it may be out of range.
		if c.offset > 0 || c.failures > 0 {
			cursorOf[c.partition] = c
			peeks = append(peeks, c.fetchAt(max(c.offset-1, 0), cmp.Or(c.lastBatch.size, usualBatchSize)))
		}
	}
	var withoutBatch, aboveWatermark []*cursor
	err := r.client.peek(ctx, r.address, peeks, r.maxBytes, func(p checkpoint.Partition, result peekResult) {
		c := cursorOf[p]
		switch {
		case result.err != nil:
			c.err = result.err
		case result.batch != nil:
			c.err = c.checkLastBatch(result.batch)
		default:
			withoutBatch = append(withoutBatch, c)
			if result.aboveWatermark && c.offset > 0 {
				aboveWatermark = append(aboveWatermark, c)
			}
		}
	})
	if err != nil {
		failAll(cursors, err)
		return
	}
	r.verifyRanges(ctx, withoutBatch)
	// If a cursor above the watermark is in range after all, the watermark has risen since the peek. Its last batch
	// has not been compared, so a transient error sends the cursor through verifyLogs again.
	for _, c := range aboveWatermark {
		if c.err == nil {
			c.err = unavailable("broker %s: the high watermark of %s was lagging", r.address, c.partition)
		}
	}
}

// checkLastBatch compares the cursor's last batch with b, which the leader has at that offset. If they agree, b
// becomes the cursor's last batch.
func (c *cursor) checkLastBatch(b batch) error {
	c.pastEnd.reset()
	if b.baseOffset() >= c.offset {
		return nil // compaction has removed it
	}
	found := identityOf(b)
	if c.lastBatch.replacedBy(found, c.origin.TopicID != "") {
		return fmt.Errorf("%w: %s holds other records at offset %d than were read there, "+
			"so it was truncated or recreated", ErrTopicChanged, c.partition, c.offset-1)
	}
	c.lastBatch = found
	return nil
}

// verifyRanges sets the err of each cursor that is outside the bounds of its log.
func (r *brokerReader) verifyRanges(ctx context.Context, cursors []*cursor) {
	if len(cursors) == 0 {
		return
	}
	bounds, err := r.client.boundsFrom(ctx, r.address, partitionsOf(cursors))
	if err != nil {
		failAll(cursors, err)
		return
	}
	for _, c := range cursors {
		c.err = c.checkRange(bounds[c.partition])
	}
}

func (c *cursor) checkRange(bounds Bounds) error {
	outOfRange := &OutOfRangeError{Partition: c.partition, Offset: c.offset, Bounds: bounds}
	switch {
	case c.offset < bounds.Start:
		return outOfRange
	case c.offset <= bounds.End:
		c.pastEnd.reset()
		return nil
	case c.lastBatch == batchIdentity{}:
		return c.pastEnd.confirm(outOfRange)
	default:
		// The cursor has seen records where the log has none.
		return c.pastEnd.confirm(fmt.Errorf("%w: the log was truncated or recreated: %w", ErrTopicChanged, outOfRange))
	}
}

// verifyTopicNames follows a fetch by name, and checks that each name still meant the same topic.
func (r *brokerReader) verifyTopicNames(ctx context.Context, cursors []*cursor) {
	if len(cursors) == 0 {
		return
	}
	cluster, err := r.client.metadataFrom(ctx, r.address, topicsOf(partitionsOf(cursors)))
	if err != nil {
		failAll(cursors, err)
		return
	}
	var withoutID []*cursor
	for _, c := range cursors {
		c.err = c.checkOrigin(cluster)
		if c.err == nil && c.origin.TopicID == "" {
			withoutID = append(withoutID, c)
		}
	}
	r.verifyLogs(ctx, withoutID)
}
