package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakefeed/connectors/auth"
)

var (
	errSpeaksTLS   = errors.New("the broker speaks TLS: turn TLS on")
	errSpeaksPlain = errors.New("the broker does not speak TLS on this port: turn TLS off, or use its TLS port")
	errNotKafka    = errors.New("the answer is not in Kafka's protocol: check the host and port")
)

// connect opens every connection that kafka-go uses.
func (c *Client) connect(ctx context.Context, _, address string) (net.Conn, error) {
	config, err := c.currentTLS()
	if err != nil {
		return nil, err
	}
	conn, err := openConn(ctx, address, config)
	if err != nil || c.sasl == nil {
		return conn, err
	}
	return c.logIn(ctx, conn, address)
}

func (c *Client) currentTLS() (*tls.Config, error) {
	if c.tls == nil {
		return nil, nil
	}
	config, err := c.tls()
	if err != nil {
		// The files were checked at start, so they are probably being replaced.
		return nil, loginError{unavailable("TLS: %w", err)}
	}
	return config, nil
}

// openConn uses TLS unless config is nil.
func openConn(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if config != nil {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &protocolCheckingConn{Conn: conn}, nil
}

// protocolCheckingConn refuses a peer whose first byte cannot begin a Kafka response. kafka-go would take the text
// of an HTTP error for an array length, and allocate gigabytes.
type protocolCheckingConn struct {
	net.Conn
	checked bool
	// err is the check's failure. Every later Read returns it too, so that none waits for the discarded bytes.
	err error
}

func (c *protocolCheckingConn) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.Conn.Read(p)
	if n == 0 || c.checked {
		return n, err
	}
	c.checked = true
	c.err = checkFirstByte(p[0])
	if c.err != nil {
		return 0, c.err
	}
	return n, err
}

func checkFirstByte(first byte) error {
	const tlsAlert = 21
	switch first {
	case 0: // the highest byte of the first response's length
		return nil
	case tlsAlert:
		return errSpeaksTLS
	default:
		return errNotKafka
	}
}

// diagnose finds out why a broker hung up, which is how most brokers answer wrong security settings.
// It sends no credentials, and returns nil if the settings are not to blame.
func (c *Client) diagnose(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	causes := make(chan error, 2)
	go func() { causes <- c.diagnoseTLS(ctx, address) }()
	go func() { causes <- c.diagnoseSASL(ctx, address) }()
	cause := <-causes
	if cause == nil {
		cause = <-causes
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("broker %s: %w", address, cause)
}

// diagnoseTLS tries the opposite of the configured setting.
func (c *Client) diagnoseTLS(ctx context.Context, address string) error {
	if c.tls != nil {
		if _, err := probe(ctx, address, nil, kmsg.NewPtrApiVersionsRequest()); err == nil {
			return errSpeaksPlain
		}
		return nil
	}
	_, err := probe(ctx, address, &tls.Config{}, kmsg.NewPtrApiVersionsRequest())
	if err == nil || auth.IsUntrusted(err) || isTLSAlert(err) {
		return errSpeaksTLS
	}
	return nil
}

// diagnoseSASL sends only the handshake, which names a mechanism.
func (c *Client) diagnoseSASL(ctx context.Context, address string) error {
	request := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}
	if c.sasl != nil {
		request.Mechanism = c.sasl.mechanism
	}
	config, err := c.currentTLS()
	if err != nil {
		return nil
	}
	response, err := probe(ctx, address, config, request)
	if err != nil {
		return nil
	}
	handshake := response.(*kmsg.SASLHandshakeResponse)
	code := kafkago.Error(handshake.ErrorCode)
	switch {
	case c.sasl == nil && (code == 0 || code == kafkago.UnsupportedSASLMechanism):
		offered := cmp.Or(mechanismNames(handshake.SupportedMechanisms...), mechanismNames(request.Mechanism))
		return fmt.Errorf("the broker wants SASL: give a mechanism (%s) and its credentials", offered)
	case c.sasl != nil && code == 0:
		return errors.New("SASL authentication failed, for the broker hung up: " + c.sasl.advice)
	}
	return nil
}

// probe sends one request on a connection of its own.
func probe(ctx context.Context, address string, config *tls.Config, request kmsg.Request) (kmsg.Response, error) {
	conn, err := openConn(ctx, address, config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	stopWatching := closeWhenDone(ctx, conn)
	defer stopWatching()
	return callOn[kmsg.Response](conn, request)
}

// closeWhenDone interrupts the connection's reads and writes if ctx ends before stop is called.
func closeWhenDone(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// callOn exchanges one request on a connection that kafka-go is not using.
func callOn[R kmsg.Response](conn net.Conn, request kmsg.Request) (R, error) {
	response, _, err := call(conn, request, new(bufferPool))
	typed, _ := response.(R)
	return typed, err
}
