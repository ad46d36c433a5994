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
	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

var (
	// ErrUnavailable marks a transient failure: no connection, a time-out, a leader election.
	ErrUnavailable = retry.Transient(errors.New("cannot reach Kafka"))
	// ErrTopicChanged marks a topic that was deleted, recreated or truncated, so that its offsets name other records.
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
		return fmt.Sprintf("%s: offsets %d to %d were deleted before they were read",
			e.Partition, e.Offset, e.Bounds.Start-1)
	}
	return fmt.Sprintf("%s: offset %d is past the end of the log at %d", e.Partition, e.Offset, e.Bounds.End)
}

// unavailableError makes an error match ErrUnavailable, and adds nothing to its text.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }

// unavailable is fmt.Errorf for a transient failure.
func unavailable(format string, args ...any) error {
	return unavailableError{fmt.Errorf(format, args...)}
}

// codeError explains a broker's error code, and returns nil for 0. subject is what the request was about, such as
// a partition.
func codeError(address string, subject any, code int16) error {
	if code == 0 {
		return nil
	}
	cause := kerr.TypedErrorForCode(code)
	if cause.Code != code {
		return fmt.Errorf("broker %s: %v: unknown error code %d", address, subject, code)
	}
	if remedy := remedyFor(cause); remedy != "" {
		return fmt.Errorf("broker %s: %v: %s (%s)", address, subject, remedy, cause.Message)
	}
	err := fmt.Errorf("broker %s: %v: %w", address, subject, cause)
	if isTransientCode(cause) {
		return unavailableError{err}
	}
	return err
}

// isTransientCode follows the protocol's own list, with exceptions.
func isTransientCode(code *kerr.Error) bool {
	switch code {
	case kerr.CorruptMessage:
		// The same bytes would be fetched again.
		return false
	case kerr.UnknownServerError, kerr.BrokerNotAvailable:
		return true
	case kerr.OffsetOutOfRange:
		// The fetcher decides, after it has checked the log's bounds.
		return true
	case kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.IllegalGeneration:
		// The member joins its group again.
		return true
	default:
		return code.Retriable
	}
}

// remedyFor says what the user must change, or returns "" if no setting is to blame.
func remedyFor(cause *kerr.Error) string {
	switch cause {
	case kerr.IllegalSaslState:
		return "the broker does not use SASL on this port: remove the credentials, or use its SASL port"
	case kerr.TopicAuthorizationFailed:
		return "not authorized: grant this user Read and Describe on the topic"
	case kerr.GroupAuthorizationFailed:
		return "not authorized: grant this user Read on the group"
	case kerr.InvalidSessionTimeout:
		return "the session timeout must lie between the broker's " +
			"group.min.session.timeout.ms and group.max.session.timeout.ms"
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
	if auth.IsUntrusted(err) {
		return fmt.Errorf("broker %s: %w: give the CA that signed its certificate, "+
			"and use a name that the certificate lists", address, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("broker %s: %w", address, errSpeaksPlain)
	}
	if isTLSAlert(err) {
		return fmt.Errorf("broker %s refused the TLS connection: %w: check the client certificate, tls.certFile",
			address, err)
	}

	remedy := "check the address, and that the broker is running"
	if !slices.Contains(c.seeds, address) {
		remedy = "the cluster advertises this address: check that the broker is running, and its advertised.listeners"
	}
	_, isNetworkError := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		// Not wrapped, so that callers do not mistake it for the end of their own context.
		return unavailable("broker %s did not answer in time: %s", address, remedy)
	case hungUp(err):
		return unavailable("broker %s closed the connection: %w", address, err)
	case isNetworkError:
		return unavailable("broker %s is unreachable (%w): %s", address, err, remedy)
	}
	return fmt.Errorf("broker %s: %w", address, err)
}

// hungUp reports whether the broker closed the connection.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrNoProgress) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// isTLSAlert reports whether the peer refused a handshake. The alert "internal error" is transient instead.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && !strings.HasSuffix(op.Err.Error(), "internal error")
}
