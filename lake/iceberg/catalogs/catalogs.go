// Package catalogs holds the clients of Iceberg's catalog servers. None connects before its first use.
//
// A catalog knows which metadata file of each table is the current one. There are two kinds:
//
//   - Glue, Hive and Postgres store only that file's URL, and swap it if it is still the expected one. They
//     implement iceberg.Pointers. Start at postgres.go, the simplest.
//   - REST is sent the changes, and writes the metadata itself. It implements iceberg.Service. It can also hand out
//     vended credentials: temporary keys to one table's files.
//
// The clients only carry requests, and package iceberg decides what a commit is conditional on. They retry reads.
// They never retry a commit, because its offsets must be checked again first.
//
// iceberg-go's own clients are not used: they reach files through its global registry and not our stores, keep
// vended credentials to themselves, and commit to Hive under a lock alone, which a frozen writer outlasts.
package catalogs

import (
	"context"
	"errors"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

const (
	// requestTimeout bounds one request. A commit that times out may still have succeeded, so its caller looks for it.
	requestTimeout = time.Minute
	// maxConnections limits Hive and Postgres. They connect anew for each request, so that no connection goes stale.
	maxConnections = 4
	// maxMessageBytes bounds what an error quotes of a server's message.
	maxMessageBytes = 500
)

// readPolicy is for requests that are safe to repeat.
var readPolicy = retry.Policy{FirstWait: 50 * time.Millisecond, MaxWait: time.Second, MaxAttempts: 5}

// unavailableError is a transient failure. It does not wrap its cause, so that callers do not mistake a request's
// time-out for the end of their own context.
type unavailableError struct{ cause error }

func (e unavailableError) Error() string { return "it is unavailable: " + e.cause.Error() }

func (unavailableError) Unwrap() error { return store.ErrUnavailable }

// unavailable marks a failure as transient, unless the caller's context ended and so caused it.
func unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return unavailableError{cause}
}

// fromAuth makes a transient error of package auth match store.ErrUnavailable, as iceberg.Directory promises.
func fromAuth(ctx context.Context, err error) error {
	if retry.IsTransient(err) {
		return unavailable(ctx, err)
	}
	return err
}

// connectionError classifies the failure of a request that got no answer.
func connectionError(ctx context.Context, err error) error {
	return fromAuth(ctx, auth.ConnectionError(err))
}

// collectPages joins the pages of a listing. The first page's token, and the one after the last page, are empty.
func collectPages[T any](readPage func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	seen := map[string]bool{}
	token := ""
	for {
		items, next, err := readPage(token)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		if seen[next] {
			return nil, errors.New("the catalog's listing repeats a page token, and so would never end")
		}
		seen[next] = true
		token = next
	}
}
