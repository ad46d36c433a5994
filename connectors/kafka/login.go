package kafka

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

// minSession is above the second that a broker wants between two logins on one connection.
const minSession = 1100 * time.Millisecond

// loginError is a failure of credentials, whose text already names the fix.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// loggedInConn logs in again before the broker ends its session (KIP-368). kafka-go
// would not: it would lose the connection, and with that of a group cause a rebalance.
type loggedInConn struct {
	net.Conn
	client *Client
	host   string
	// version is that of the SASLAuthenticate request.
	version int16
	// renewAt is zero for a session that does not end.
	renewAt time.Time
	// A connection carries one request at a time, so the first write after a read begins a request and no response is due.
	answered     atomic.Bool
	readDeadline atomic.Pointer[time.Time]
}

func (c *Client) logIn(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &loggedInConn{Conn: conn, client: c}
	s.host, _, _ = net.SplitHostPort(address)
	s.readDeadline.Store(new(time.Time))
	offer, err := say[*kmsg.ApiVersionsResponse](conn, kmsg.NewPtrApiVersionsRequest())
	if err == nil {
		if slices.ContainsFunc(offer.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
			return api.ApiKey == int16(kmsg.SASLAuthenticate) && api.MaxVersion >= 1
		}) {
			s.version = 1
		}
		err = s.authenticate(ctx)
	}
	if err == nil {
		err = conn.SetDeadline(time.Time{})
	}
	if err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func say[R kmsg.Response](conn net.Conn, request kmsg.Request) (R, error) {
	response, _, err := call(conn, request, new(bufferPool))
	typed, _ := response.(R)
	return typed, err
}

func (s *loggedInConn) authenticate(ctx context.Context) error {
	login, started := s.client.sasl, time.Now()
	talk, err := login.begin(ctx, s.host)
	if err != nil {
		return loginError{err}
	}
	if err := s.chooseMechanism(login.mechanism); err != nil {
		return err
	}
	refused := func(words string) error {
		return loginError{fmt.Errorf("SASL authentication failed: %s (%s)", login.advice, quoted(words, talk.secret))}
	}
	for message := talk.opening; ; {
		response, err := say[*kmsg.SASLAuthenticateResponse](s.Conn, &kmsg.SASLAuthenticateRequest{Version: s.version, SASLAuthBytes: message})
		if err != nil {
			return err
		}
		if response.ErrorCode != 0 {
			return refused(*cmp.Or(response.ErrorMessage, &kerr.TypedErrorForCode(response.ErrorCode).Message))
		}
		done := talk.reply == nil
		if !done {
			if done, message, err = talk.reply(ctx, response.SASLAuthBytes); err != nil {
				return refused(err.Error())
			}
		}
		if done {
			s.renewAt = renewal(started, response.SessionLifetimeMillis)
			return nil
		}
	}
}

func renewal(started time.Time, lifetimeMillis int64) time.Time {
	const year = 365 * 24 * time.Hour
	if lifetimeMillis <= 0 {
		return time.Time{}
	}
	lifetime := time.Duration(min(lifetimeMillis, year.Milliseconds())) * time.Millisecond
	return started.Add(max(lifetime*3/4, time.Since(started)+minSession))
}

func (s *loggedInConn) chooseMechanism(name string) error {
	response, err := say[*kmsg.SASLHandshakeResponse](s.Conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: name})
	if err != nil || response.ErrorCode == 0 {
		return err
	}
	cause := kerr.TypedErrorForCode(response.ErrorCode)
	if cause == kerr.UnsupportedSaslMechanism {
		return loginError{fmt.Errorf("the broker does not offer the SASL mechanism %s: choose among %s", spelled(name), spelled(response.SupportedMechanisms...))}
	}
	return loginError{fmt.Errorf("SASL: %s (%s)", cmp.Or(fixFor(cause), cause.Description), cause.Message)}
}

// spelled lists mechanisms as the configuration names them.
func spelled(mechanisms ...string) string {
	return strings.ReplaceAll(strings.ToLower(strings.Join(mechanisms, ", ")), "_", "-")
}

func (s *loggedInConn) Read(p []byte) (int, error) {
	s.answered.Store(true)
	return s.Conn.Read(p)
}

func (s *loggedInConn) Write(p []byte) (int, error) {
	if s.answered.Swap(false) && !s.renewAt.IsZero() && time.Now().After(s.renewAt) {
		if err := s.renew(); err != nil {
			// A new connection may still get in, as when the new token is another user's. If not, it tells why.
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
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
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
