package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakefeed/internal/retry"
)

const (
	defaultSessionTimeout = 10 * time.Second
	rebalanceTimeout      = time.Minute
	joinBackoff           = 500 * time.Millisecond
	leaveTimeout          = 2 * time.Second
)

// ErrGroupClosed is what Next returns after Close.
var ErrGroupClosed = errors.New("the consumer group is closed")

// GroupConfig describes the membership of a consumer group.
type GroupConfig struct {
	ID string
	// Topics may include some that do not exist. They are assigned once they appear.
	Topics []string
	// SessionTimeout is how long a dead member keeps its partitions. Zero means 10 s.
	SessionTimeout time.Duration
	// WholeTopics gives all of a topic's partitions to one member, if every member asks for that.
	WholeTopics bool
}

// Group is one member of a consumer group. The group only shares out work, and cannot keep two writers apart: a
// member that was paused may go on writing after its partitions have gone to another member.
type Group struct {
	client      *Client
	config      GroupConfig
	outage      outageLog
	assignments chan *Assignment
	stop        context.CancelFunc
	done        chan struct{}
	err         error // why run ended; set before done is closed
}

// Join starts to join a group in the background.
func (c *Client) Join(config GroupConfig) (*Group, error) {
	config.SessionTimeout = cmp.Or(config.SessionTimeout, defaultSessionTimeout)
	config.Topics = slices.Compact(slices.Sorted(slices.Values(config.Topics)))
	switch {
	case config.ID == "":
		return nil, errNoGroupID
	case len(config.Topics) == 0:
		return nil, fmt.Errorf("group %s has no topics", config.ID)
	case config.SessionTimeout < time.Millisecond:
		return nil, fmt.Errorf("group %s: the session timeout %v is too short", config.ID, config.SessionTimeout)
	}
	ctx, stop := context.WithCancel(context.Background())
	g := &Group{
		client:      c,
		config:      config,
		outage:      outageLog{log: c.log},
		assignments: make(chan *Assignment),
		stop:        stop,
		done:        make(chan struct{}),
	}
	go func() {
		defer close(g.done)
		g.err = g.run(ctx)
		if ctx.Err() != nil {
			g.err = ErrGroupClosed
		}
	}()
	return g, nil
}

// Next waits for the next generation, which comes only once the last assignment is released. It waits out an
// unavailable coordinator.
func (g *Group) Next(ctx context.Context) (*Assignment, error) {
	select {
	case assignment := <-g.assignments:
		return assignment, nil
	case <-g.done:
		return nil, g.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close revokes any assignment and leaves the group, so that others need not wait for the session to expire.
func (g *Group) Close() {
	g.stop()
	<-g.done
}

// heartbeatInterval is also how soon a member hears of a rebalance.
func (g *Group) heartbeatInterval() time.Duration { return min(g.config.SessionTimeout/5, time.Second) }

// run takes part in the group until ctx ends or an error is permanent.
func (g *Group) run(ctx context.Context) error {
	policy := retryForever
	policy.OnRetry = func(err error, _ time.Duration) { g.warnOfOutage(err) }
	for {
		topics, err := retry.Get(ctx, policy, func() (map[string]Topic, error) { return g.existingTopics(ctx) })
		if err != nil {
			return err
		}
		if err := g.subscribe(ctx, topics); err != nil {
			return err
		}
	}
}

func (g *Group) warnOfOutage(err error) {
	g.outage.warn("cannot join the consumer group; retrying", err)
}

// existingTopics fails with a transient error if none of the group's topics exists.
func (g *Group) existingTopics(ctx context.Context) (map[string]Topic, error) {
	topics, err := g.client.Topics(ctx, g.config.Topics)
	if err == nil && len(topics) == 0 {
		return nil, unavailable("none of the topics exists: %s", strings.Join(g.config.Topics, ", "))
	}
	return topics, err
}

// subscribe takes part in one generation after another, and returns nil once a topic has appeared or gone.
// It takes only topics that exist: for a missing one kafka-go would ask the broker to create it, and if that
// failed would assign nothing at all.
func (g *Group) subscribe(ctx context.Context, topics map[string]Topic) error {
	names := slices.Sorted(maps.Keys(topics))
	s, err := g.newSubscription(names)
	if err != nil {
		return err
	}
	defer s.close()
	for {
		assignment, err := s.next(ctx)
		if err != nil {
			return err
		}
		g.handOut(ctx, assignment, topics)
		topics = g.refreshTopics(ctx, topics)
		if ctx.Err() != nil || !slices.Equal(names, slices.Sorted(maps.Keys(topics))) {
			return ctx.Err()
		}
	}
}

// refreshTopics returns the group's topics from fresh metadata. It returns known if that fails, or takes over half
// the session timeout.
func (g *Group) refreshTopics(ctx context.Context, known map[string]Topic) map[string]Topic {
	ctx, cancel := context.WithTimeout(ctx, g.config.SessionTimeout/2)
	defer cancel()
	fresh, err := g.client.Topics(ctx, g.config.Topics)
	if err != nil {
		return known
	}
	return fresh
}

// handOut gives an assignment to a caller of Next. It returns once the assignment is released, or was revoked
// before anyone took it.
func (g *Group) handOut(ctx context.Context, assignment *Assignment, topics map[string]Topic) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer assignment.revoke()
	select {
	case <-assignment.revoked:
		return
	default:
	}
	go g.watchTopics(ctx, assignment, topics)
	select {
	case g.assignments <- assignment:
	case <-assignment.revoked:
		return
	case <-ctx.Done():
		return
	}
	go g.heartbeatAfterRevocation(ctx, assignment)
	select {
	case <-assignment.released:
	case <-ctx.Done():
	}
}

// watchTopics revokes an assignment when topics or partitions come or go.
func (g *Group) watchTopics(ctx context.Context, assignment *Assignment, topics map[string]Topic) {
	samePartitions := func(a, b Topic) bool { return a.Partitions == b.Partitions }
	for retry.Sleep(ctx, 3*g.heartbeatInterval()) == nil {
		fresh, err := g.client.Topics(ctx, g.config.Topics)
		if err == nil && !maps.EqualFunc(topics, fresh, samePartitions) {
			assignment.revoke()
			return
		}
	}
}

// heartbeatAfterRevocation takes over the heartbeats, which kafka-go stops when the generation ends. Without them,
// a last commit that takes longer than the session timeout would race with the next owner's first.
func (g *Group) heartbeatAfterRevocation(ctx context.Context, assignment *Assignment) {
	select {
	case <-assignment.revoked:
	case <-ctx.Done():
	}
	for retry.Sleep(ctx, g.heartbeatInterval()) == nil {
		// The broker answers "rebalance in progress", but still extends the session.
		_ = g.client.heartbeat(ctx, assignment.member)
	}
}
