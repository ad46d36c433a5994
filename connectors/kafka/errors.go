package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
)

var (
	// ErrUnavailable marks a failure that may pass: no connection, a time-out, a leader election.
	ErrUnavailable = retry.Transient(errors.New("cannot reach Kafka"))
	// ErrTopicChanged marks a topic that was deleted, recreated or cut short, so that its offsets mean something else.
	ErrTopicChanged = errors.New("the topic has changed")
)

// OutOfRangeError reports an offset that the log does not hold.
type OutOfRangeError struct {
	Partition checkpoint.Partition
	Offset    int64
	Bounds    Bounds
}

func (e *OutOfRangeError) Error() string {
	if e.Offset < e.Bounds.Start {
		return fmt.Sprintf("%s: offsets %d to %d were deleted before they were read", e.Partition, e.Offset, e.Bounds.Start-1)
	}
	return fmt.Sprintf("%s: offset %d is past the end of the log at %d", e.Partition, e.Offset, e.Bounds.End)
}

// passing marks an error as ErrUnavailable without adding to its text.
type passing struct{ error }

func (p passing) Unwrap() []error { return []error{p.error, ErrUnavailable} }

func unavailable(format string, args ...any) error { return passing{fmt.Errorf(format, args...)} }

// codeError explains an error code that a broker gave for a subject. It returns nil for 0.
func codeError(address string, subject any, code int16) error {
	if code == 0 {
		return nil
	}
	cause := kerr.TypedErrorForCode(code)
	if cause.Code != code {
		return fmt.Errorf("broker %s: %v: unknown error code %d", address, subject, code)
	}
	if fix := fixFor(cause); fix != "" {
		return fmt.Errorf("broker %s: %v: %s (%s)", address, subject, fix, cause.Message)
	}
	err := fmt.Errorf("broker %s: %v: %w", address, subject, cause)
	switch cause {
	case kerr.CorruptMessage:
		return err
	case kerr.UnknownServerError, kerr.BrokerNotAvailable, kerr.OffsetOutOfRange,
		kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.IllegalGeneration:
		return passing{err}
	}
	if cause.Retriable {
		return passing{err}
	}
	return err
}

func fixFor(cause *kerr.Error) string {
	switch cause {
	case kerr.IllegalSaslState:
		return "the broker does not use SASL on this port: remove the credentials, or use its SASL port"
	case kerr.TopicAuthorizationFailed:
		return "not authorized: grant this user Read and Describe on the topic"
	case kerr.GroupAuthorizationFailed:
		return "not authorized: grant this user Read on the group"
	case kerr.InvalidSessionTimeout:
		return "the session timeout must lie between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
	case kerr.InconsistentGroupProtocol:
		return "another kind of consumer uses this group: choose another group id"
	}
	return ""
}

// connectionError explains a failure to connect, authenticate or exchange a request.
func (c *Client) connectionError(address string, err error) error {
	if login, ok := errors.AsType[loginError](err); ok {
		return fmt.Errorf("broker %s: %w", address, login.error)
	}
	if code, ok := errors.AsType[kafkago.Error](err); ok {
		return codeError(address, "SASL", int16(code))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("broker %s: %w: give the CA that signed its certificate, and use a name that the certificate lists", address, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("broker %s: %w", address, errSpeaksPlain)
	}
	if isTLSAlert(err) {
		return fmt.Errorf("broker %s refused the TLS connection: %w: check the client certificate, tls.certFile", address, err)
	}

	fix := "check the address, and that the broker is running"
	if !slices.Contains(c.seeds, address) {
		fix = "the cluster advertises this address: check that the broker is running, and its advertised.listeners"
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		// Not wrapped, lest callers take it for the end of their own context.
		return unavailable("broker %s did not answer in time: %s", address, fix)
	case hungUp(err):
		return unavailable("broker %s closed the connection: %w", address, err)
	case network:
		return unavailable("broker %s is unreachable (%w): %s", address, err, fix)
	}
	return fmt.Errorf("broker %s: %w", address, err)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrNoProgress) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// isTLSAlert reports whether the peer refused a handshake. An internal error is no refusal: it may pass.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && !strings.HasSuffix(op.Err.Error(), "internal error")
}
