package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

const (
	// replacementPause is the least time between two replacements of a rejected key. It limits requests to the token
	// service when new keys are rejected too.
	replacementPause = 10 * time.Second
	// minKeyLife is the least time for which a key is used. It limits those requests when this machine's clock is
	// fast, and every key looks expired.
	minKeyLife = 2 * time.Second
)

// Session holds a vendor's SDK client, which signs with one fixed access key, and makes a new client for each new key.
// It is safe for concurrent use.
type Session[Client any] struct {
	clients *auth.Cache[*keyedClient[Client]]
}

type keyedClient[Client any] struct {
	key    auth.Key
	client Client
	// replacedAt is when this client took the place of a rejected one, in Unix nanoseconds, or 0.
	replacedAt atomic.Int64
}

// StartSession gets the first access key, so that a failure to get one shows at once.
func StartSession[Client any](
	ctx context.Context, source auth.KeySource, connect func(auth.Key) (Client, error),
) (*Session[Client], error) {
	clients := auth.NewCache(func(ctx context.Context) (*keyedClient[Client], time.Time, error) {
		key, err := source(ctx)
		if err != nil {
			return nil, time.Time{}, err
		}
		if key.ID == "" || key.Secret == "" {
			return nil, time.Time{}, errors.New("the service that hands out keys answered without one")
		}
		client, err := connect(key)
		return &keyedClient[Client]{key: key, client: client}, usableUntil(key), err
	})
	if _, err := clients.Get(ctx); err != nil {
		return nil, OpenError(err)
	}
	return &Session[Client]{clients: clients}, nil
}

func usableUntil(key auth.Key) time.Time {
	if key.Expires.IsZero() || time.Until(key.Expires) > minKeyLife {
		return key.Expires
	}
	return time.Now().Add(minKeyLife)
}

// OpenError makes a transient failure to get the first key match store.ErrUnavailable.
func OpenError(err error) error {
	if retry.IsTransient(err) {
		return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
	}
	return err
}

// Do makes a request. If a temporary key is rejected, as after its revocation or on a machine with a slow clock,
// Do makes the request once more with a new key.
func (s *Session[Client]) Do(ctx context.Context, request func(Client) error) error {
	current, err := s.clients.Get(ctx)
	if err != nil {
		return keyError(ctx, err)
	}
	err = current.call(request)
	if !isKeyRejection(err) || !current.isWorthReplacing() {
		return err
	}
	current, err = s.clients.Replace(ctx, current)
	if err != nil {
		return keyError(ctx, err)
	}
	current.replacedAt.Store(time.Now().UnixNano())
	return current.call(request)
}

// keyError turns a permanent failure to get a key into a Reply, because Bucket retries every other error.
func keyError(ctx context.Context, err error) error {
	if retry.IsTransient(err) || ctx.Err() != nil {
		return err
	}
	return &Reply{Message: err.Error()}
}

// call makes the request, and removes the access key's secrets from its error.
func (c *keyedClient[Client]) call(request func(Client) error) error {
	err := auth.WithoutURL(request(c.client))
	if reply, ok := errors.AsType[*Reply](err); ok {
		return &Reply{Status: reply.Status, Code: reply.Code, Message: c.key.Redact(reply.Message)}
	}
	return err
}

func (c *keyedClient[Client]) isWorthReplacing() bool {
	isTemporary := !c.key.Expires.IsZero()
	return isTemporary && time.Since(time.Unix(0, c.replacedAt.Load())) >= replacementPause
}

func isKeyRejection(err error) bool {
	reply := replyOf(err)
	return reply.Status == http.StatusForbidden || strings.Contains(reply.Code, "Token")
}
