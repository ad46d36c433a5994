package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

// statusTokenExpired is the REST specification's own status.
const statusTokenExpired = 419

// restClient sends JSON requests to a REST catalog, with its login.
type restClient struct {
	config RESTConfig
	http   *httpClient
	// oauthTokens and aws are nil unless the configuration has that login.
	oauthTokens *auth.Cache[string]
	aws         *awsLogin
	// baseURL is what paths are relative to. It is nil until the server's configuration has been read.
	baseURL atomic.Pointer[string]
}

func newRESTClient(config RESTConfig) *restClient {
	config.URI = strings.TrimSuffix(strings.TrimRight(config.URI, "/"), "/v1")
	c := &restClient{config: config, http: &httpClient{loadTLS: config.TLS}}
	if config.OAuth != nil {
		// Iceberg's own clients put the secret in the form, and ask for this scope by default.
		login := *config.OAuth
		login.SecretInForm = true
		if len(login.Scopes) == 0 {
			login.Scopes = []string{"catalog"}
		}
		c.oauthTokens = login.Tokens()
	}
	if config.Identity != nil {
		c.aws = &awsLogin{identity: config.Identity}
	}
	return c
}

func (c *restClient) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the catalog at %s: %w", c.config.URI, err)
}

func (c *restClient) get(ctx context.Context, path string, reply any) error {
	return c.callWithRetries(ctx, http.MethodGet, path, nil, reply)
}

func (c *restClient) callWithRetries(ctx context.Context, method, path string, request, reply any) error {
	return readPolicy.Do(ctx, func() error { return c.call(ctx, method, path, request, reply) })
}

// call sends request, if it is not nil, and decodes the answer into reply, if that is not nil.
func (c *restClient) call(ctx context.Context, method, path string, request, reply any) error {
	baseURL, err := c.discoverBaseURL(ctx)
	if err != nil {
		return c.wrap(err)
	}
	return c.wrap(c.callURL(ctx, method, baseURL+path, request, reply))
}

// discoverBaseURL takes only the path's prefix from the server's configuration. The server may also name another
// host there, but the login goes only to the configured one.
func (c *restClient) discoverBaseURL(ctx context.Context) (string, error) {
	if known := c.baseURL.Load(); known != nil {
		return *known, nil
	}
	baseURL := c.config.URI + "/v1/"
	configURL := baseURL + "config"
	if c.config.Warehouse != "" {
		configURL += "?warehouse=" + escape(c.config.Warehouse)
	}
	var reply struct{ Defaults, Overrides struct{ Prefix string } }
	err := c.callURL(ctx, http.MethodGet, configURL, nil, &reply)
	if statusOf(err) != 0 {
		// Not wrapped, so that callers do not take this status for one about their table.
		return "", errors.New(err.Error() + "; check its uri, warehouse and login")
	}
	if err != nil {
		return "", err
	}
	// The server has escaped the prefix already.
	if prefix := strings.Trim(cmp.Or(reply.Overrides.Prefix, reply.Defaults.Prefix), "/"); prefix != "" {
		baseURL += prefix + "/"
	}
	c.baseURL.Store(&baseURL)
	return baseURL, nil
}

func (c *restClient) callURL(ctx context.Context, method, address string, request, reply any) (err error) {
	var body []byte
	if request != nil {
		body, err = json.Marshal(request)
		if err != nil {
			return err
		}
	}
	answer, err := c.sendWithLogin(ctx, method, address, body)
	if err != nil || reply == nil {
		return err
	}
	if json.Unmarshal(answer, reply) != nil {
		// The decoder's error is left out, because it could quote a vended key.
		return errors.New("its answer is not that of an Iceberg REST catalog; check its uri")
	}
	return nil
}

// sendWithLogin sends the request once more, with a new OAuth token, if the server rejects the token. That is safe
// even for a commit, because a request that was not authorised had no effect.
func (c *restClient) sendWithLogin(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	token, err := c.bearerToken(ctx)
	if err != nil {
		return nil, fromAuth(ctx, err)
	}
	answer, err := c.send(ctx, method, address, body, token)
	status := statusOf(err)
	isRejected := status == http.StatusUnauthorized || status == statusTokenExpired
	if !isRejected || c.oauthTokens == nil {
		return answer, err
	}
	token, err = c.oauthTokens.Replace(ctx, token)
	if err != nil {
		return nil, fromAuth(ctx, err)
	}
	return c.send(ctx, method, address, body, token)
}

// bearerToken returns "" where the login is not a token.
func (c *restClient) bearerToken(ctx context.Context) (string, error) {
	switch {
	case c.oauthTokens != nil:
		return c.oauthTokens.Get(ctx)
	case c.config.Token != nil:
		return c.config.Token()
	default:
		return "", nil
	}
}

// send makes one request, and returns the body of a successful answer.
func (c *restClient) send(ctx context.Context, method, address string, body []byte, token string) ([]byte, error) {
	request, err := newRequest(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	secrets, err := c.addHeaders(request, body, token)
	if err != nil {
		return nil, err
	}
	response, answer, err := c.http.exchange(request)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	var reply struct {
		Error struct{ Type, Message string }
	}
	_ = json.Unmarshal(answer, &reply) // a gateway's page leaves only the status
	failure := newStatusError(response.StatusCode, reply.Error.Type, reply.Error.Message, secrets...)
	if retry.IsTransientStatus(failure.status) {
		return nil, unavailable(ctx, failure)
	}
	return nil, failure
}

// addHeaders adds the configured headers and the login. It returns the values that no error may quote.
func (c *restClient) addHeaders(request *http.Request, body []byte, token string) (secrets []string, err error) {
	if c.config.OpenVended != nil {
		request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	}
	for name, value := range c.config.Headers {
		request.Header.Set(name, value)
		secrets = append(secrets, value)
	}
	if c.aws != nil {
		sessionToken, err := c.aws.sign(request, body, c.config.SigningName)
		return append(secrets, sessionToken), err
	}
	if strings.ContainsFunc(token, func(char rune) bool { return char < ' ' }) {
		return nil, errors.New("its token has a line break or another control character")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return append(secrets, token), nil
}
