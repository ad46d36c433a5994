package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"lakefeed/internal/retry"
)

const (
	defaultSessionTimeout = 10 * time.Second
	rebalanceTimeout      = time.Minute
	leaveTimeout          = 2 * time.Second
)

// ErrGroupClosed is what Next returns after Close.
var ErrGroupClosed = errors.New("the consumer group is closed")

// GroupConfig describes the membership of a consumer group.
type GroupConfig struct {
	ID string
	// Topics that do not exist are taken up when they appear.
	Topics []string
	// SessionTimeout is how long a dead member keeps its partitions. Zero means 10 s.
	SessionTimeout time.Duration
	// WholeTopics gives all of a topic's partitions to one member, if every member asks for that.
	WholeTopics bool
}

// Group is one member of a consumer group. The group only shares out work: a frozen member outlives its assignment,
// so it cannot be what keeps two writers apart.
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
		client: c, config: config, outage: outageLog{log: c.log},
		assignments: make(chan *Assignment), stop: stop, done: make(chan struct{}),
	}
	go func() {
		defer close(g.done)
		if g.err = g.run(ctx); ctx.Err() != nil {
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

// pulse is the time between heartbeats, which is also how soon a member hears of a rebalance.
func (g *Group) pulse() time.Duration { return min(g.config.SessionTimeout/5, time.Second) }

func (g *Group) run(ctx context.Context) error {
	for failures := 0; ; {
		if err := backOff(ctx, failures); err != nil {
			return err
		}
		topics, err := g.client.Topics(ctx, g.config.Topics)
		if err == nil && len(topics) == 0 {
			err = unavailable("none of the topics exists: %s", strings.Join(g.config.Topics, ", "))
		}
		if err == nil {
			failures, err = 0, g.subscribe(ctx, topics)
		}
		if err != nil {
			if !errors.Is(err, ErrUnavailable) {
				return err
			}
			failures++
			g.outage.warn("cannot join the consumer group; retrying", err)
		}
	}
}

// subscribe takes part in generations until the set of topics changes. It is given only topics that exist: for a
// missing one kafka-go would ask the broker to create it, and failing that assign nothing at all.
func (g *Group) subscribe(ctx context.Context, topics map[string]Topic) error {
	// kafka-go's requests take no context, so they are interrupted by closing their connections.
	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	names := slices.Sorted(maps.Keys(topics))
	preferred, others := g.client.candidates()
	consumers, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID: g.config.ID, Topics: names, Brokers: append([]string{preferred}, others...),
		Dialer:         g.dialer(connected),
		GroupBalancers: balancers(g.config.WholeTopics),
		SessionTimeout: g.config.SessionTimeout, HeartbeatInterval: g.pulse(),
		RebalanceTimeout: rebalanceTimeout, JoinGroupBackoff: 500 * time.Millisecond,
	})
	if err != nil {
		return fmt.Errorf("group %s: %w", g.config.ID, err)
	}
	var self member
	rejoin := func() {}
	defer func() {
		disconnect()
		rejoin()
		_ = consumers.Close() // it never fails
		g.leave(self)
	}()

	for failures := 0; ; {
		generation, err := consumers.Next(ctx)
		if err != nil {
			if err = g.joinError(ctx, preferred, err); !errors.Is(err, ErrUnavailable) {
				return err
			}
			if failures++; failures > 2 {
				g.outage.warn("cannot join the consumer group; retrying", err)
			}
			continue
		}
		failures = 0
		assignment := newAssignment(g.client, generation)
		self, rejoin = assignment.member, hold(generation, assignment)
		g.serve(ctx, assignment, topics)

		limited, cancel := context.WithTimeout(ctx, g.config.SessionTimeout/2)
		fresh, err := g.client.Topics(limited, g.config.Topics)
		cancel()
		if err == nil {
			topics = fresh
		}
		if ctx.Err() != nil || !slices.Equal(names, slices.Sorted(maps.Keys(topics))) {
			return ctx.Err()
		}
		rejoin()
	}
}

// hold keeps kafka-go from rejoining until the returned function is called, and passes on the end of the generation.
func hold(generation *kafkago.Generation, assignment *Assignment) (rejoin func()) {
	held, rejoin := context.WithCancel(context.Background())
	started := make(chan struct{})
	generation.Start(func(ctx context.Context) {
		if ctx.Err() != nil {
			assignment.revoke() // too late to hold it, so it must not be handed out
		}
		close(started)
		select {
		case <-ctx.Done():
			assignment.revoke()
		case <-held.Done():
		}
		<-held.Done()
	})
	<-started
	return rejoin
}

// serve hands an assignment out and returns once it is released, or was revoked before anyone took it.
func (g *Group) serve(ctx context.Context, assignment *Assignment, topics map[string]Topic) {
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
	go g.keepAlive(ctx, assignment)
	select {
	case <-assignment.released:
	case <-ctx.Done():
	}
}

// watchTopics revokes an assignment when topics or partitions come or go.
func (g *Group) watchTopics(ctx context.Context, assignment *Assignment, topics map[string]Topic) {
	for retry.Sleep(ctx, 3*g.pulse()) == nil {
		fresh, err := g.client.Topics(ctx, g.config.Topics)
		if err == nil && !maps.EqualFunc(topics, fresh, func(a, b Topic) bool { return a.Partitions == b.Partitions }) {
			assignment.revoke()
			return
		}
	}
}

// keepAlive takes over the heartbeats, which kafka-go stops with the generation. Otherwise a last commit that outlasts
// the session would race with the next owner's first.
func (g *Group) keepAlive(ctx context.Context, assignment *Assignment) {
	select {
	case <-assignment.revoked:
	case <-ctx.Done():
	}
	for retry.Sleep(ctx, g.pulse()) == nil {
		_ = g.client.heartbeat(ctx, assignment.member) // it is answered with "rebalance in progress", yet counts
	}
}

func (g *Group) leave(self member) {
	if self.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	// If this fails, the session expires instead.
	if err := g.client.leave(ctx, self); hungUp(err) {
		_ = g.client.leave(ctx, self)
	}
}

func (g *Group) joinError(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		return codeError(address, member{group: g.config.ID}, int16(code))
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		address = op.Addr.String()
	}
	return fmt.Errorf("group %s: %w", g.config.ID, g.client.connectionError(address, err))
}

// dialer makes connections that last no longer than connected.
func (g *Group) dialer(connected context.Context) *kafkago.Dialer {
	return &kafkago.Dialer{
		ClientID: clientID, Timeout: connectTimeout,
		DialFunc: func(ctx context.Context, network, address string) (net.Conn, error) {
			if err := connected.Err(); err != nil {
				return nil, err
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(connected, cancel)()
			conn, err := g.client.connect(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return boundConn{conn, context.AfterFunc(connected, func() { _ = conn.Close() })}, nil
		},
	}
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
