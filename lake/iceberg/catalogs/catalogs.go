// Package catalogs holds the clients of Iceberg's catalog servers. None connects before its first use.
//
// They only carry requests, and package iceberg decides what a commit is conditional on. iceberg-go's own
// clients would reach files through its global registry and not our stores, keep lent credentials to
// themselves, and commit to Hive under a lock alone, which a frozen writer outlasts.
package catalogs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const (
	// requestTimeout bounds one request. A commit that outlasts it is looked for, not given up.
	requestTimeout = time.Minute
	dialTimeout    = 5 * time.Second
	// maxConnections is for the catalogs that get a connection for each request, and so leave none to close or go stale.
	maxConnections = 4
	readAttempts   = 5
	firstBackoff   = 50 * time.Millisecond
)

// Secret returns a login's current value, which may rotate.
type Secret func() (string, error)

// Trust loads the TLS settings. They are nil where the configuration has none.
type Trust func() (*tls.Config, error)

// reading repeats a request that changes nothing, while its failure may pass. Commits are
// never repeated here, because their offsets must be checked again first.
func reading(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := request()
		if attempt == readAttempts || !errors.Is(err, store.ErrUnavailable) {
			return err
		}
		backoff := firstBackoff << (attempt - 1)
		if err := retry.Sleep(ctx, backoff/2+rand.N(backoff)); err != nil {
			return err
		}
	}
}

// outage is a failure that may pass. It hides its cause's chain, since a request's time-out is not the caller's.
type outage struct{ cause error }

func (o outage) Error() string { return "it is unavailable: " + o.cause.Error() }

func (outage) Unwrap() error { return store.ErrUnavailable }

func unavailable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return outage{cause}
}

// broken explains a connection's failure. Only a certificate that is not trusted will stay so.
func broken(ctx context.Context, err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return err
	}
	return unavailable(ctx, err)
}

// appendName leaves out a table whose name lakefeed cannot take.
func appendName(names []lake.Name, database, table string) []lake.Name {
	if name, err := lake.NewName(database, table); err == nil {
		return append(names, name)
	}
	return names
}

// spellings folds names for a catalog that knows only lower case.
type spellings struct{ first sync.Map }

// fold refuses a second spelling, whose rows would be skipped as already committed under the first.
func (s *spellings) fold(name lake.Name) (lake.Name, error) {
	folded := lake.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	if first, _ := s.first.LoadOrStore(folded, name); first != name {
		return folded, fmt.Errorf("the catalog ignores letter case, so %s and %s would be one table; rename one under tables.rename", first, name)
	}
	return folded, nil
}
