package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

const (
	// fetchTimeout leaves most of a request's time for the request.
	fetchTimeout = 10 * time.Second
	// pause spares the token service when it fails, or when new keys are refused too.
	pause = 10 * time.Second
)

// Session holds a client that signs with the current key. It is safe for concurrent use.
type Session[Client any] struct {
	source  Source
	connect func(Key) (Client, error)
	// renewing is a lock that a context can give up on.
	renewing chan struct{}
	current  atomic.Pointer[lease[Client]]
}

type lease[Client any] struct {
	key     Key
	client  Client
	renewAt time.Time
	// Until trustUntil, a refusal is not blamed on the key's age.
	trustUntil time.Time
}

// Start gets the first key, so that wrong credentials show at once.
func Start[Client any](ctx context.Context, source Source, connect func(Key) (Client, error)) (*Session[Client], error) {
	s := &Session[Client]{source: source, connect: connect, renewing: make(chan struct{}, 1)}
	first, err := s.fetch(ctx)
	if _, refused := errors.AsType[*bucket.Reply](err); err != nil && !refused && ctx.Err() == nil {
		err = fmt.Errorf("%w: %v", store.ErrUnavailable, err) //nolint:errorlint // the fetch's time-out is not the caller's
	}
	if err != nil {
		return nil, err
	}
	s.current.Store(first)
	return s, nil
}

// Do makes a request. If a renewable key is refused, as after its revocation or
// on a machine with a slow clock, it makes it once more with a new key.
func (s *Session[Client]) Do(ctx context.Context, request func(Client) error) (err error) {
	held := s.current.Load()
	if !held.key.Expires.IsZero() && !time.Now().Before(held.renewAt) {
		if held, err = s.renew(ctx, held, false); err != nil {
			return err
		}
	}
	err = held.call(request)
	if !held.key.Expires.IsZero() && blamesKey(err) && !time.Now().Before(held.trustUntil) {
		if held, err = s.renew(ctx, held, true); err != nil {
			return err
		}
		return held.call(request)
	}
	return err
}

func (l *lease[Client]) call(request func(Client) error) error {
	err := bucket.WithoutURL(request(l.client))
	if reply, ok := errors.AsType[*bucket.Reply](err); ok {
		return &bucket.Reply{Status: reply.Status, Code: reply.Code, Message: l.key.Hide(reply.Message)}
	}
	return err
}

func blamesKey(err error) bool {
	reply, ok := errors.AsType[*bucket.Reply](err)
	return ok && (reply.Status == http.StatusForbidden || strings.Contains(reply.Code, "Token"))
}

// renew replaces old. While old still works, nobody waits for another's renewal, and a failure is put off.
func (s *Session[Client]) renew(ctx context.Context, old *lease[Client], refused bool) (*lease[Client], error) {
	works := func() bool { return !refused && time.Now().Before(old.key.Expires) }
	if works() && len(s.renewing) > 0 {
		return old, nil
	}
	select {
	case s.renewing <- struct{}{}:
		defer func() { <-s.renewing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if newer := s.current.Load(); newer != old {
		return newer, nil
	}
	next, err := s.fetch(ctx)
	switch {
	case err != nil && !works():
		return nil, err
	case err != nil:
		next = &lease[Client]{key: old.key, client: old.client, renewAt: time.Now().Add(min(pause, time.Until(old.key.Expires)))}
	case refused:
		next.trustUntil = time.Now().Add(pause)
	}
	s.current.Store(next)
	return next, nil
}

func (s *Session[Client]) fetch(ctx context.Context) (*lease[Client], error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	key, err := s.source(ctx)
	if err != nil {
		return nil, err
	}
	if key.ID == "" || key.Secret == "" {
		return nil, &bucket.Reply{Message: "the service that hands out keys answered without one"}
	}
	client, err := s.connect(key)
	if err != nil {
		return nil, &bucket.Reply{Message: err.Error()}
	}
	// Renewing at half the key's life rides out an outage as long as the other half.
	return &lease[Client]{key: key, client: client, renewAt: time.Now().Add(max(time.Until(key.Expires)/2, time.Second))}, nil
}
