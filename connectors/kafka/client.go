package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"lakefeed/internal/retry"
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
	// seeds are the brokers of the Config.
	seeds   []string
	tls     func() (*tls.Config, error)
	sasl    *SASL
	log     *zap.Logger
	buffers bufferPool

	mu         sync.Mutex
	closed     bool
	transports map[string]*kafkago.Transport // by broker address
	advertised []string                      // the brokers in the newest metadata
	preferred  string                        // the broker that last answered in queryAnyBroker
}

// Dial returns a client, once one of the brokers has answered and accepted the credentials.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if err := checkAddresses(config.Brokers); err != nil {
		return nil, err
	}
	if config.SASL != nil {
		// Fetching the first token may take longer than connectTimeout, so it is cached before connecting.
		tokenCtx, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		host, _, _ := net.SplitHostPort(config.Brokers[0])
		if _, err := config.SASL.begin(tokenCtx, host); err != nil {
			return nil, err
		}
	}
	c := &Client{
		seeds:      slices.Clone(config.Brokers),
		tls:        config.TLS,
		sasl:       config.SASL,
		log:        cmp.Or(config.Log, zap.NewNop()),
		transports: map[string]*kafkago.Transport{},
	}
	if _, err := queryAnyBroker(ctx, c, c.firstContact); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func checkAddresses(brokers []string) error {
	if len(brokers) == 0 {
		return errors.New("no Kafka brokers are given")
	}
	for _, address := range brokers {
		_, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil || strings.Contains(address, ",") {
			return fmt.Errorf("broker %q is not of the form host:port", address)
		}
	}
	return nil
}

// firstContact asks a broker for the list of brokers. If the failure suggests wrong TLS or SASL settings, it finds
// out which setting is wrong.
func (c *Client) firstContact(ctx context.Context, address string) (*clusterMetadata, error) {
	cluster, err := c.metadataFrom(ctx, address, []string{})
	// A broker without TLS takes a TLS handshake for the start of a huge request, and may wait for the rest.
	if hungUp(err) || (c.tls != nil && retry.IsTransient(err)) {
		err = cmp.Or(c.diagnose(ctx, address), err)
	}
	return cluster, err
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

// transport returns the pool of connections to one broker. Each broker has its own, so that a failure can drop
// all connections to that broker and no others.
func (c *Client) transport(address string) (*kafkago.Transport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the Kafka client is closed")
	}
	if c.transports[address] == nil {
		c.transports[address] = &kafkago.Transport{
			Dial:        c.connect,
			DialTimeout: connectTimeout,
			ClientID:    clientID,
			// The transport refreshes a metadata cache that nothing here reads. These two settings keep that cheap.
			MetadataTopics: []string{},
			MetadataTTL:    30 * time.Second,
		}
	}
	return c.transports[address], nil
}

// roundTrip sends a request to one broker. The request's Version is the newest that the caller understands.
// The response points into the buffer, which the caller may release, or leave to the garbage collector.
func (c *Client) roundTrip(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, *buffer, error) {
	transport, err := c.transport(address)
	if err != nil {
		return nil, nil, err
	}
	message := &rawRequest{ctx: ctx, request: request, buffers: &c.buffers}
	result, err := transport.RoundTrip(ctx, kafkago.TCP(address), message)
	if err == nil {
		raw := result.(*rawResponse)
		return raw.response, raw.buffer, nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, nil, ctx.Err()
	}
	transport.CloseIdleConnections()
	return nil, nil, c.connectionError(address, err)
}

// query is roundTrip with a timeout, for all requests but fetches.
func query[R kmsg.Response](ctx context.Context, c *Client, address string, request kmsg.Request) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, _, err := c.roundTrip(ctx, address, request)
	typed, _ := response.(R)
	return typed, err
}

// brokerQuery asks one broker something that any broker can answer.
type brokerQuery[T any] func(ctx context.Context, address string) (T, error)

// queryAnyBroker asks the broker that answered last. If that one is unavailable, it asks all others at once, and
// returns the first answer.
func queryAnyBroker[T any](ctx context.Context, c *Client, ask brokerQuery[T]) (T, error) {
	preferred, others := c.knownBrokers()
	var failure error
	if preferred != "" {
		value, err := ask(ctx, preferred)
		if !retry.IsTransient(err) {
			return value, err
		}
		failure = err
	}

	type answer struct {
		address string
		value   T
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, len(others))
	for _, address := range others {
		go func() {
			value, err := ask(ctx, address)
			answers <- answer{address, value, err}
		}()
	}
	for range others {
		a := <-answers
		if a.err == nil {
			c.mu.Lock()
			c.preferred = a.address
			c.mu.Unlock()
			return a.value, nil
		}
		// A permanent error, such as a refused login, tells the user more than another broker's timeout.
		if failure == nil || !retry.IsTransient(a.err) {
			failure = a.err
		}
	}
	var none T
	return none, failure
}

// knownBrokers returns the broker that answered last, which is "" before any has, and the addresses of all others.
func (c *Client) knownBrokers() (preferred string, others []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range slices.Concat(c.seeds, c.advertised) {
		if address != c.preferred && !slices.Contains(others, address) {
			others = append(others, address)
		}
	}
	return c.preferred, others
}
