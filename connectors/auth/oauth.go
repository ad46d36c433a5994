package auth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"lakefeed/internal/retry"
)

const (
	// TokenTimeout bounds one request for a token.
	TokenTimeout = 15 * time.Second
	// defaultTokenLife is assumed for a token that comes without expires_in.
	defaultTokenLife = time.Minute
)

// OAuthClient is a login by OAuth 2's client credentials grant.
type OAuthClient struct {
	TokenURL string
	ID       string
	Secret   Secret
	Scopes   []string
	Audience string
	// SecretInForm sends the secret as a form field. Otherwise HTTP basic authentication is tried first.
	SecretInForm bool
	// TLS may be nil.
	TLS TLSLoader
}

// Tokens returns a cache of the client's access tokens. It makes no request.
func (o OAuthClient) Tokens() *Cache[string] { return NewCache(o.fetch) }

func (o OAuthClient) fetch(ctx context.Context) (string, time.Time, error) {
	requested := time.Now()
	token, err := o.request(ctx)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("the token server %s: %w", o.TokenURL, err)
	}
	life := defaultTokenLife
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	// The last tenth of its life is left unused, so that a token does not expire on its way to a server.
	return token.AccessToken, requested.Add(life - life/10), nil
}

func (o OAuthClient) request(ctx context.Context) (*oauth2.Token, error) {
	secret, err := o.Secret()
	if err != nil {
		return nil, err
	}
	// A new client for each request follows rotated TLS files.
	client, err := NewHTTPClient(o.TLS, TokenTimeout)
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()

	grant := clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ID, ClientSecret: secret, Scopes: o.Scopes}
	if o.SecretInForm {
		grant.AuthStyle = oauth2.AuthStyleInParams
	}
	if o.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	ctx, cancel := context.WithTimeout(ctx, TokenTimeout)
	defer cancel()
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return nil, tokenError(err, secret)
	}
	return token, nil
}

// tokenError replaces the library's error, which quotes the whole reply.
func tokenError(err error, secret string) error {
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := reply.Response.StatusCode
		if retry.IsTransientStatus(status) {
			return retry.Transient(fmt.Errorf("it answers with status %d", status))
		}
		reason := Redact(strings.TrimSpace(reply.ErrorCode+" "+reply.ErrorDescription), secret)
		return fmt.Errorf("it answers with status %d (%.300q): check tokenUrl, clientId, clientSecret and scope",
			status, reason)
	}
	if IsUntrusted(err) {
		return fmt.Errorf("%w: give its CA as oauth.tls.caFile", WithoutURL(err))
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("it is unreachable: %w", ConnectionError(err))
	}
	// A reply that was cut short looks the same, so this is transient.
	return retry.Transient(errors.New("it does not answer with an access token: check tokenUrl"))
}
