package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"lakefeed/connectors/store"
)

const (
	attempts     = 6
	firstBackoff = 50 * time.Millisecond
	// An attempt may take baseTimeout, and a second more for each slowestRate bytes.
	baseTimeout = 30 * time.Second
	slowestRate = 256 << 10
)

// request makes a call that moves about size bytes, and repeats it while its failure may pass.
func (b *Bucket) request(ctx context.Context, verb, key string, size int, call func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		limited, cancel := context.WithTimeout(ctx, baseTimeout+time.Duration(size/slowestRate)*time.Second)
		err := call(limited)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%s %s: %w", verb, b.URL(key), ctx.Err())
		case !mayPass(err):
			return fmt.Errorf("%s %s: %w", verb, b.URL(key), err)
		case attempt == attempts:
			return fmt.Errorf("%s %s: %w: %v", verb, b.URL(key), store.ErrUnavailable, err) //nolint:errorlint // an attempt's time-out is not the caller's
		}
		backoff := firstBackoff << (attempt - 1)
		select {
		case <-ctx.Done():
		case <-time.After(backoff/2 + rand.N(backoff)):
		}
	}
}

func mayPass(err error) bool {
	if reply, ok := errors.AsType[*Reply](err); ok {
		return reply.mayPass()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted
}
