package retry

import (
	"errors"
	"net/http"
	"time"
)

// errTransient is what every transient error matches.
var errTransient = errors.New("transient")

type transientError struct {
	error
	// minWait is how long the server asked the client to wait before a retry.
	minWait time.Duration
}

func (e *transientError) Unwrap() error { return e.error }

func (e *transientError) Is(target error) bool { return target == errTransient }

// Transient marks a failure that may end by itself, such as a lost connection or throttling.
// The message stays the same. A connector marks its errors where it can still tell their cause.
func Transient(err error) error { return TransientFor(err, 0) }

// TransientFor is Transient for a server that has said how long to wait.
func TransientFor(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &transientError{error: err, minWait: wait}
}

// IsTransient reports whether err, or an error that it wraps, is marked as transient.
func IsTransient(err error) bool { return errors.Is(err, errTransient) }

// IsTransientStatus reports whether a request that got this HTTP status may succeed unchanged.
func IsTransientStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented:
		return false
	default:
		return status >= http.StatusInternalServerError
	}
}

func minWait(err error) time.Duration {
	if transient, ok := errors.AsType[*transientError](err); ok {
		return transient.minWait
	}
	return 0
}
