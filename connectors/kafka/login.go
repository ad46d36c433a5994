package kafka

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"lakefeed/connectors/auth"
)

// minSession is a little over the second that a broker requires between two logins on one connection.
const minSession = 1100 * time.Millisecond

// loginError is a failure of credentials, whose text already names the remedy.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// loggedInConn logs in again before the broker ends its session (KIP-368). kafka-go's own SASL does not: it would
// lose the connection, and losing a group's connection causes a rebalance.
type loggedInConn struct {
	net.Conn
	client *Client
	host   string
	// version is that of the SASLAuthenticate request.
	version int16
	// renewAt is zero for a session that does not end.
	renewAt time.Time
	// idle is set by a read. A connection carries one request at a time, so the next write begins a new request,
	// and a login can go before it.
	idle atomic.Bool
	// readDeadline is the one that kafka-go set, to be restored after a login.
	readDeadline atomic.Pointer[time.Time]
}

// logIn authenticates conn, and returns a connection that renews the login by itself. On failure it closes conn.
func (c *Client) logIn(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	stopWatching := closeWhenDone(ctx, conn)
	defer stopWatching()
	host, _, _ := net.SplitHostPort(address)
	s := &loggedInConn{Conn: conn, client: c, host: host}
	if err := s.firstLogin(ctx); err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func (s *loggedInConn) firstLogin(ctx context.Context) error {
	versions, err := callOn[*kmsg.ApiVersionsResponse](s.Conn, kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(versions.ApiKeys, reportsSessionLifetime) {
		s.version = 1
	}
	if err := s.authenticate(ctx); err != nil {
		return err
	}
	return s.SetDeadline(time.Time{})
}

func reportsSessionLifetime(api kmsg.ApiVersionsResponseApiKey) bool {
	return api.ApiKey == int16(kmsg.SASLAuthenticate) && api.MaxVersion >= 1
}

// authenticate runs one SASL exchange, and notes when the next is due.
func (s *loggedInConn) authenticate(ctx context.Context) error {
	login := s.client.sasl
	started := time.Now()
	talk, err := login.begin(ctx, s.host)
	if err != nil {
		return loginError{err}
	}
	if err := s.chooseMechanism(login.mechanism); err != nil {
		return err
	}
	rejected := func(reason string) error {
		reason = auth.Redact(reason, talk.secret)
		return loginError{fmt.Errorf("SASL authentication failed: %s (%.300q)", login.advice, reason)}
	}
	message := talk.initial
	for {
		request := &kmsg.SASLAuthenticateRequest{Version: s.version, SASLAuthBytes: message}
		response, err := callOn[*kmsg.SASLAuthenticateResponse](s.Conn, request)
		if err != nil {
			return err
		}
		if response.ErrorCode != 0 {
			return rejected(rejectionReason(response))
		}
		done := true
		if talk.next != nil {
			done, message, err = talk.next(ctx, response.SASLAuthBytes)
			if err != nil {
				return rejected(err.Error())
			}
		}
		if done {
			s.renewAt = renewalTime(started, response.SessionLifetimeMillis)
			return nil
		}
	}
}

func rejectionReason(response *kmsg.SASLAuthenticateResponse) string {
	if response.ErrorMessage != nil {
		return *response.ErrorMessage
	}
	return kerr.TypedErrorForCode(response.ErrorCode).Message
}

// renewalTime is three quarters into a session, or zero for one that does not end.
func renewalTime(started time.Time, lifetimeMillis int64) time.Time {
	if lifetimeMillis <= 0 {
		return time.Time{}
	}
	const longest = 365 * 24 * time.Hour // keeps the arithmetic from overflowing
	lifetime := time.Duration(min(lifetimeMillis, longest.Milliseconds())) * time.Millisecond
	return started.Add(max(lifetime*3/4, time.Since(started)+minSession))
}

func (s *loggedInConn) chooseMechanism(name string) error {
	request := &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: name}
	response, err := callOn[*kmsg.SASLHandshakeResponse](s.Conn, request)
	if err != nil || response.ErrorCode == 0 {
		return err
	}
	cause := kerr.TypedErrorForCode(response.ErrorCode)
	if cause == kerr.UnsupportedSaslMechanism {
		return loginError{fmt.Errorf("the broker does not offer the SASL mechanism %s: choose among %s",
			mechanismNames(name), mechanismNames(response.SupportedMechanisms...))}
	}
	return loginError{fmt.Errorf("SASL: %s (%s)", cmp.Or(remedyFor(cause), cause.Description), cause.Message)}
}

func (s *loggedInConn) Read(p []byte) (int, error) {
	s.idle.Store(true)
	return s.Conn.Read(p)
}

func (s *loggedInConn) Write(p []byte) (int, error) {
	beginsRequest := s.idle.Swap(false)
	if beginsRequest && !s.renewAt.IsZero() && time.Now().After(s.renewAt) {
		if err := s.renew(); err != nil {
			// A new connection may still succeed, as when the new token is another user's. Otherwise the new
			// connection's login reports the cause.
			_ = s.Close()
			s.client.log.Debug("cannot renew a Kafka session; connecting again", zap.Error(err))
			return 0, io.ErrUnexpectedEOF
		}
	}
	return s.Conn.Write(p)
}

func (s *loggedInConn) renew() error {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	stopWatching := closeWhenDone(ctx, s)
	defer stopWatching()
	if err := s.authenticate(ctx); err != nil {
		return err
	}
	return s.Conn.SetReadDeadline(*s.readDeadline.Load())
}

func (s *loggedInConn) SetDeadline(t time.Time) error {
	s.readDeadline.Store(&t)
	return s.Conn.SetDeadline(t)
}

func (s *loggedInConn) SetReadDeadline(t time.Time) error {
	s.readDeadline.Store(&t)
	return s.Conn.SetReadDeadline(t)
}
