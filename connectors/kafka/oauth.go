package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"
)

const (
	tokenTimeout = 15 * time.Second
	// unstatedLife is assumed for a token that comes without expires_in.
	unstatedLife = time.Minute
	// renewalPatience is how long a login waits for a new token while the old one is still good.
	renewalPatience = time.Second
)

var bearerToken = regexp.MustCompile(`^[\x21-\x7e]+$`)

// Bearer logs in with the mechanism OAUTHBEARER (RFC 7628).
func Bearer(source SecretSource, extensions map[string]string) *SASL {
	var pairs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		pairs.WriteString(name + "=" + extensions[name] + "\x01")
	}
	begin := func(ctx context.Context, _ string) (dialogue, error) {
		token, err := source(ctx)
		if err != nil {
			return dialogue{}, err
		}
		if !bearerToken.MatchString(token) {
			return dialogue{}, errors.New("the OAuth token has a space or a character outside ASCII: give the bare token")
		}
		// A broker accepts with an empty challenge, and else puts its reason there.
		reply := func(_ context.Context, challenge []byte) (bool, []byte, error) {
			if len(challenge) > 0 {
				return false, nil, errors.New(string(challenge))
			}
			return true, nil, nil
		}
		return dialogue{opening: []byte("n,,\x01auth=Bearer " + token + "\x01" + pairs.String() + "\x01"), reply: reply, secret: token}, nil
	}
	return &SASL{mechanism: "OAUTHBEARER", advice: "check the token's expiry, issuer, audience and scope, and the extensions", begin: begin}
}

// OAuthClient gets tokens by the client credentials grant. It must not be copied.
type OAuthClient struct {
	TokenURL, ID string
	Secret       SecretSource
	Scopes       []string
	Audience     string
	// TLS is called for each request, if it is set.
	TLS func() (*tls.Config, error)

	fetches singleflight.Group
	held    atomic.Pointer[heldToken]
}

type heldToken struct {
	text             string
	renewAt, expires time.Time
}

// Token is a SecretSource. It renews a token halfway through its life, and keeps to the old one while that fails.
func (o *OAuthClient) Token(ctx context.Context) (string, error) {
	old := o.held.Load()
	if old != nil && time.Now().Before(old.renewAt) {
		return old.text, nil
	}
	good := func() bool { return old != nil && time.Now().Before(old.expires) }
	if good() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, renewalPatience)
		defer cancel()
	}
	// The request outlives a caller that gives up, so that a slow server's token serves the next.
	var result singleflight.Result
	select {
	case result = <-o.fetches.DoChan("", func() (any, error) { return o.fetch() }):
	case <-ctx.Done():
		result.Err = unavailable("the token server %s did not answer in time", o.TokenURL)
	}
	if result.Err == nil {
		return result.Val.(string), nil
	}
	if good() {
		return old.text, nil
	}
	return "", result.Err
}

func (o *OAuthClient) fetch() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenTimeout)
	defer cancel()
	secret, err := o.Secret(ctx)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if err == nil && o.TLS != nil {
		transport.TLSClientConfig, err = o.TLS()
	}
	if err != nil {
		return "", Retried(err)
	}
	// A redirect would take the secret elsewhere.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	grant := clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ID, ClientSecret: secret, Scopes: o.Scopes}
	if o.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	asked := time.Now()
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return "", o.explain(err, secret)
	}
	life := unstatedLife
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	o.held.Store(&heldToken{text: token.AccessToken, renewAt: asked.Add(life / 2), expires: asked.Add(life * 9 / 10)})
	return token.AccessToken, nil
}

// explain leaves out the body of a reply, which the library's own errors quote.
func (o *OAuthClient) explain(err error, secret string) error {
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := reply.Response.StatusCode
		if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
			return unavailable("the token server %s answers with status %d", o.TokenURL, status)
		}
		return fmt.Errorf("the token server %s answers with status %d (%s): check tokenUrl, clientId, clientSecret and scope",
			o.TokenURL, status, quoted(strings.TrimSpace(reply.ErrorCode+" "+reply.ErrorDescription), secret))
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the token server %s: %w: give its CA as oauth.tls.caFile", o.TokenURL, untrusted)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return unavailable("the token server %s is unreachable (%v)", o.TokenURL, request.Err)
	}
	// This is also what a reply that was cut short looks like.
	return unavailable("the token server %s does not answer with an access token: check tokenUrl", o.TokenURL)
}
