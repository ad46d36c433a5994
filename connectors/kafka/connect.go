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
	conn, err := open(ctx, address, config)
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
		// Its files may be in the middle of their replacement.
		return nil, loginError{unavailable("TLS: %w", err)}
	}
	return config, nil
}

func open(ctx context.Context, address string, config *tls.Config) (conn net.Conn, err error) {
	if config != nil {
		conn, err = (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	return &screenedConn{Conn: conn}, nil
}

// screenedConn refuses a peer whose first byte cannot begin a Kafka response. kafka-go would take the text of an HTTP
// error for an array length, and allocate gigabytes.
type screenedConn struct {
	net.Conn
	screened bool
}

func (c *screenedConn) Read(p []byte) (int, error) {
	const tlsAlert = 21
	n, err := c.Conn.Read(p)
	if n > 0 && !c.screened {
		switch p[0] {
		case 0:
			c.screened = true
		case tlsAlert:
			return 0, errSpeaksTLS
		default:
			return 0, errNotKafka
		}
	}
	return n, err
}

// diagnose finds out why a broker hung up, which is all that most do to a client with the wrong security settings.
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

func (c *Client) diagnoseTLS(ctx context.Context, address string) error {
	if c.tls != nil {
		if _, err := probe(ctx, address, nil, kmsg.NewPtrApiVersionsRequest()); err == nil {
			return errSpeaksPlain
		}
		return nil
	}
	_, err := probe(ctx, address, &tls.Config{}, kmsg.NewPtrApiVersionsRequest())
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || untrusted || isTLSAlert(err) {
		return errSpeaksTLS
	}
	return nil
}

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
		offered := cmp.Or(spelled(handshake.SupportedMechanisms...), spelled(request.Mechanism))
		return fmt.Errorf("the broker wants SASL: give a mechanism (%s) and its credentials", offered)
	case c.sasl != nil && code == 0:
		return errors.New("SASL authentication failed, for the broker hung up: " + c.sasl.advice)
	}
	return nil
}

// probe sends one request on a connection of its own.
func probe(ctx context.Context, address string, config *tls.Config, request kmsg.Request) (kmsg.Response, error) {
	conn, err := open(ctx, address, config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	response, _, err := call(conn, request, new(bufferPool))
	return response, err
}
