// Package kafka reads committed records from Kafka without ever skipping or resetting an offset.
//
// Start at Dial. Client.Join shares partitions among processes, Client.Fetch delivers them as compressed chunks, and
// Chunk.Read decodes a chunk on whichever goroutine has the time.
//
// kafka-go provides the connection pool and group membership. Its record decoder is slow, delivers aborted records
// and knows no topic ids, so requests are encoded by kmsg and record batches are parsed here.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

const (
	clientID = "lakefeed"

	connectTimeout = 4 * time.Second
	requestTimeout = 9 * time.Second
)

// Config says how to reach a cluster.
type Config struct {
	Brokers []string // host:port of some of its brokers
	// TLS is called for each connection, so that it can follow rotated files. It is nil for plain text.
	TLS  func() (*tls.Config, error)
	SASL *SASL
	Log  *zap.Logger
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	seeds   []string
	tls     func() (*tls.Config, error)
	sasl    *SASL
	log     *zap.Logger
	buffers bufferPool

	mu         sync.Mutex
	closed     bool
	transports map[string]*kafkago.Transport // by broker address
	advertised []string                      // the brokers in the newest metadata
	preferred  string                        // the broker that last answered for the cluster
}

// Dial proves that one of the brokers answers and accepts the credentials.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if len(config.Brokers) == 0 {
		return nil, errors.New("no Kafka brokers are given")
	}
	for _, address := range config.Brokers {
		_, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.Contains(address, ",") {
			return nil, fmt.Errorf("broker %q is not of the form host:port", address)
		}
	}
	if config.SASL != nil {
		// A first token may take longer than a connection is given.
		limited, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		host, _, _ := net.SplitHostPort(config.Brokers[0])
		if _, err := config.SASL.begin(limited, host); err != nil {
			return nil, err
		}
	}
	c := &Client{
		seeds: slices.Clone(config.Brokers), tls: config.TLS, sasl: config.SASL, log: cmp.Or(config.Log, zap.NewNop()),
		transports: map[string]*kafkago.Transport{},
	}
	_, err := askAny(ctx, c, func(ctx context.Context, address string) (*layout, error) {
		cluster, err := c.layoutFrom(ctx, address, []string{})
		// A broker without TLS may also sit waiting for the rest of what it takes for a huge request.
		if hungUp(err) || c.tls != nil && errors.Is(err, ErrUnavailable) {
			err = cmp.Or(c.diagnose(ctx, address), err)
		}
		return cluster, err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close drops the connections. Close the client's groups and end its fetches first.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
	clear(c.transports)
}

// transport returns the connections to one broker. Each broker has its own, so that a failure can drop them all.
func (c *Client) transport(address string) (*kafkago.Transport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the Kafka client is closed")
	}
	if c.transports[address] == nil {
		c.transports[address] = &kafkago.Transport{
			Dial: c.connect, DialTimeout: connectTimeout, ClientID: clientID,
			// The transport keeps a metadata cache that we never read.
			MetadataTopics: []string{}, MetadataTTL: 30 * time.Second,
		}
	}
	return c.transports[address], nil
}

// roundTrip sends a request, whose Version is the newest that the caller understands, to one broker.
// The response refers to the buffer, which the caller may release or leave to the collector.
func (c *Client) roundTrip(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, *buffer, error) {
	transport, err := c.transport(address)
	if err != nil {
		return nil, nil, err
	}
	result, err := transport.RoundTrip(ctx, kafkago.TCP(address), &exchange{ctx: ctx, request: request, buffers: &c.buffers})
	if err == nil {
		answer := result.(*answer)
		return answer.response, answer.buffer, nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, nil, ctx.Err()
	}
	transport.CloseIdleConnections()
	return nil, nil, c.connectionError(address, err)
}

// ask is roundTrip for the small requests, which must end in time.
func ask[R kmsg.Response](ctx context.Context, c *Client, address string, request kmsg.Request) (R, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, _, err := c.roundTrip(limited, address, request)
	typed, _ := response.(R)
	return typed, err
}

// askAny puts a question to the broker that answered last and, failing that, to all others at once.
func askAny[T any](ctx context.Context, c *Client, question func(ctx context.Context, address string) (T, error)) (T, error) {
	preferred, others := c.candidates()
	var failure error
	if preferred != "" {
		value, err := question(ctx, preferred)
		if !errors.Is(err, ErrUnavailable) {
			return value, err
		}
		failure = err
	}

	type outcome struct {
		address string
		value   T
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome, len(others))
	for _, address := range others {
		go func() {
			value, err := question(ctx, address)
			outcomes <- outcome{address, value, err}
		}()
	}
	for range others {
		o := <-outcomes
		if o.err == nil {
			c.mu.Lock()
			c.preferred = o.address
			c.mu.Unlock()
			return o.value, nil
		}
		// A refusal says more than a silence.
		if failure == nil || !errors.Is(o.err, ErrUnavailable) {
			failure = o.err
		}
	}
	var none T
	return none, failure
}

func (c *Client) candidates() (preferred string, others []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := map[string]bool{}
	for _, address := range slices.Concat(c.seeds, c.advertised) {
		known[address] = true
	}
	delete(known, c.preferred)
	return c.preferred, slices.Collect(maps.Keys(known))
}
