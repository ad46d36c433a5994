package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"lakefeed/internal/retry"
)

// subscription adapts kafka-go's ConsumerGroup, whose topics are fixed. Unlike a bare ConsumerGroup, a subscription
// rejoins only when asked to, and closes promptly while the brokers are unreachable.
type subscription struct {
	group     *Group
	consumers *kafkago.ConsumerGroup
	// firstBroker is the broker that is tried first. An error without an address of its own names it.
	firstBroker string
	// disconnect closes all of kafka-go's connections. Its requests take no context, so only that interrupts them.
	disconnect context.CancelFunc

	// member is this member in the latest generation. Its id is empty before the first.
	member member
	// allowRejoin lets kafka-go leave the latest generation behind.
	allowRejoin func()
}

func (g *Group) newSubscription(topics []string) (*subscription, error) {
	connected, disconnect := context.WithCancel(context.Background())
	preferred, others := g.client.knownBrokers()
	consumers, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID:                g.config.ID,
		Topics:            topics,
		Brokers:           append([]string{preferred}, others...),
		Dialer:            g.client.dialerUntil(connected),
		GroupBalancers:    balancers(g.config.WholeTopics),
		SessionTimeout:    g.config.SessionTimeout,
		HeartbeatInterval: g.heartbeatInterval(),
		RebalanceTimeout:  rebalanceTimeout,
		JoinGroupBackoff:  joinBackoff,
	})
	if err != nil {
		disconnect()
		return nil, fmt.Errorf("group %s: %w", g.config.ID, err)
	}
	return &subscription{
		group:       g,
		consumers:   consumers,
		firstBroker: preferred,
		disconnect:  disconnect,
		allowRejoin: func() {},
	}, nil
}

// next ends the current generation, if any, and joins the next. It retries transient failures without limit.
func (s *subscription) next(ctx context.Context) (*Assignment, error) {
	s.allowRejoin()
	failures := 0
	// The policy has no waits, because kafka-go waits for joinBackoff between its attempts.
	policy := retry.Policy{OnRetry: func(err error, _ time.Duration) {
		failures++
		if failures > quietFailures {
			s.group.warnOfOutage(err)
		}
	}}
	generation, err := retry.Get(ctx, policy, func() (*kafkago.Generation, error) {
		generation, err := s.consumers.Next(ctx)
		if err != nil {
			return nil, s.joinError(ctx, err)
		}
		return generation, nil
	})
	if err != nil {
		return nil, err
	}
	assignment := newAssignment(s.group.client, generation)
	s.member = assignment.member
	s.allowRejoin = holdGeneration(generation, assignment)
	return assignment, nil
}

// holdGeneration revokes the assignment when its generation ends, and keeps kafka-go from joining the next until
// the returned function is called. kafka-go waits for every function given to Generation.Start, and ends the
// generation as soon as one returns.
func holdGeneration(generation *kafkago.Generation, assignment *Assignment) (allowRejoin func()) {
	rejoin, allowRejoin := context.WithCancel(context.Background())
	started := make(chan struct{})
	generation.Start(func(generationCtx context.Context) {
		if generationCtx.Err() != nil {
			// kafka-go is already rejoining, so the assignment must be revoked before it can be handed out.
			assignment.revoke()
		}
		close(started)
		select {
		case <-generationCtx.Done():
			assignment.revoke()
		case <-rejoin.Done():
		}
		<-rejoin.Done()
	})
	<-started
	return allowRejoin
}

func (s *subscription) joinError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	id := s.group.config.ID
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		return codeError(s.firstBroker, member{group: id}, int16(code))
	}
	address := s.firstBroker
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		address = op.Addr.String()
	}
	return fmt.Errorf("group %s: %w", id, s.group.client.connectionError(address, err))
}

// close leaves the group. It closes kafka-go's connections first and sends LeaveGroup itself, so that the request is
// bounded by leaveTimeout.
func (s *subscription) close() {
	s.disconnect()
	s.allowRejoin()
	_ = s.consumers.Close() // it never fails
	if s.member.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	// If this fails, the member leaves when its session expires.
	_ = retryStaleConnection.Do(ctx, func() error { return s.group.client.leave(ctx, s.member) })
}

// dialerUntil returns a dialer whose attempts and connections all end when lifetime does.
func (c *Client) dialerUntil(lifetime context.Context) *kafkago.Dialer {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := lifetime.Err(); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stopWatching := context.AfterFunc(lifetime, cancel)
		defer stopWatching()
		conn, err := c.connect(ctx, network, address)
		if err != nil {
			return nil, err
		}
		stopAutoClose := context.AfterFunc(lifetime, func() { _ = conn.Close() })
		return autoClosingConn{conn, stopAutoClose}, nil
	}
	return &kafkago.Dialer{ClientID: clientID, Timeout: connectTimeout, DialFunc: dial}
}

// autoClosingConn is a connection that the end of a context closes.
type autoClosingConn struct {
	net.Conn
	stopAutoClose func() bool
}

func (c autoClosingConn) Close() error {
	c.stopAutoClose()
	return c.Conn.Close()
}
