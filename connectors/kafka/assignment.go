package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"lakefeed/checkpoint"
)

const commitTimeout = 3 * time.Second

// Assignment is a member's share of the partitions for one generation of its group.
type Assignment struct {
	Partitions []checkpoint.Partition // in order, and empty if there are more members than partitions

	client *Client
	member member
	// revoke closes revoked, and release closes released. Both may be called more than once.
	revoked  chan struct{}
	revoke   func()
	released chan struct{}
	release  func()
}

func newAssignment(client *Client, generation *kafkago.Generation) *Assignment {
	a := &Assignment{
		client:   client,
		member:   member{group: generation.GroupID, id: generation.MemberID, generation: generation.ID},
		revoked:  make(chan struct{}),
		released: make(chan struct{}),
	}
	a.revoke = sync.OnceFunc(func() { close(a.revoked) })
	a.release = sync.OnceFunc(func() { close(a.released) })
	for topic, partitions := range generation.Assignments {
		for _, p := range partitions {
			a.Partitions = append(a.Partitions, checkpoint.Partition{Topic: topic, ID: int32(p.ID)})
		}
	}
	slices.SortFunc(a.Partitions, checkpoint.Partition.Compare)
	return a
}

// Revoked is closed when the generation ends.
func (a *Assignment) Revoked() <-chan struct{} { return a.revoked }

// Release gives the partitions up, ending the generation if it has not ended. The member rejoins only after Release,
// and the group waits up to rebalanceTimeout for it to do so.
func (a *Assignment) Release() {
	a.revoke()
	a.release()
}

// CommitOffsets publishes the next offsets to read, for lag monitors. It gives up after a few seconds.
func (a *Assignment) CommitOffsets(ctx context.Context, offsets map[checkpoint.Partition]int64) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return retryStaleConnection.Do(ctx, func() error { return a.client.commitOffsets(ctx, a.member, offsets) })
}
