package catalogs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth2 is a client's login.
type OAuth2 struct {
	TokenURL, ClientID, Audience string
	ClientSecret                 Secret
	Scope                        []string
	TLS                          Trust
}

const (
	// unstatedLife is how often something is renewed that does not say when it ends.
	unstatedLife = 10 * time.Minute
	// renewalPause spares a service that has just failed to renew.
	renewalPause = 10 * time.Second
)

// lease holds something that expires. Renewing it at half its life rides out an outage as long as the other half.
type lease[T any] struct {
	lock             sync.Mutex
	value            T
	renewAt, expires time.Time
}

func (l *lease[T]) set(value T, expires time.Time) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.keep(value, expires)
}

func (l *lease[T]) keep(value T, expires time.Time) {
	if expires.IsZero() {
		expires = time.Now().Add(2 * unstatedLife)
	}
	l.value, l.expires, l.renewAt = value, expires, time.Now().Add(time.Until(expires)/2)
}

func (l *lease[T]) get(renew func() (T, time.Time, error)) (T, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if time.Now().Before(l.renewAt) {
		return l.value, nil
	}
	switch value, expires, err := renew(); {
	case err == nil:
		l.keep(value, expires)
	case time.Now().Before(l.expires):
		l.renewAt = time.Now().Add(min(renewalPause, time.Until(l.expires)))
	default:
		return value, err
	}
	return l.value, nil
}

// login gets tokens by the client credentials grant.
type login struct {
	config  OAuth2
	client  lazyClient
	current lease[string]
}

func (l *login) discard() { l.current.set("", time.Now()) }

func (l *login) token(ctx context.Context) (string, error) {
	return l.current.get(func() (string, time.Time, error) {
		token, err := l.request(ctx)
		if err != nil {
			return "", time.Time{}, fmt.Errorf("log in at %s: %w", l.config.TokenURL, err)
		}
		return token.AccessToken, token.Expiry, nil
	})
}

func (l *login) request(ctx context.Context) (*oauth2.Token, error) {
	client, err := l.client()
	if err != nil {
		return nil, err
	}
	// Iceberg's clients put the secret in the form, and ask for this scope.
	grant := clientcredentials.Config{ClientID: l.config.ClientID, TokenURL: l.config.TokenURL, Scopes: l.config.Scope, AuthStyle: oauth2.AuthStyleInParams}
	if len(grant.Scopes) == 0 {
		grant.Scopes = []string{"catalog"}
	}
	if l.config.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {l.config.Audience}}
	}
	if grant.ClientSecret, err = l.config.ClientSecret(); err != nil {
		return nil, err
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	failure, answered := errors.AsType[*oauth2.RetrieveError](err)
	if err == nil {
		return token, nil
	} else if !answered {
		return nil, transportError(ctx, err)
	}
	// The library's own message quotes the whole answer.
	refused := newRefusal(failure.Response.StatusCode, failure.ErrorCode, failure.ErrorDescription, grant.ClientSecret)
	if mayPass(refused.status) {
		return nil, unavailable(ctx, refused)
	}
	return nil, fmt.Errorf("%v; check clientId, clientSecret and scope", refused) //nolint:errorlint // this status says nothing of a table
}
