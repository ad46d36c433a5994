package catalogs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"lakefeed/lake/iceberg"
)

// maxMessage bounds what an error quotes of a server's words.
const maxMessage = 500

// lazyClient reads its TLS files at its first request.
type lazyClient func() (*http.Client, error)

func newHTTPClient(trust Trust) lazyClient {
	return sync.OnceValues(func() (client *http.Client, err error) {
		transport := &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
			MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
		}
		if trust != nil {
			transport.TLSClientConfig, err = trust()
		}
		// A redirect would carry the login elsewhere, and turn a commit into a GET.
		stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return &http.Client{Timeout: requestTimeout, CheckRedirect: stay, Transport: transport}, err
	})
}

// exchange makes one request, and returns any answer that arrives whole.
func (c lazyClient) exchange(request *http.Request) (status int, body []byte, err error) {
	client, err := c()
	if err != nil {
		return 0, nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, transportError(request.Context(), err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, iceberg.MaxMetadataBytes+1)); err != nil {
		return 0, nil, unavailable(request.Context(), err)
	}
	if len(body) > iceberg.MaxMetadataBytes {
		return 0, nil, fmt.Errorf("its answer is past the limit of %d MiB", iceberg.MaxMetadataBytes>>20)
	}
	return response.StatusCode, body, nil
}

func transportError(ctx context.Context, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	return broken(ctx, err)
}

func newRequest(ctx context.Context, method, address string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err == nil {
		request.Header.Set("User-Agent", "lakefeed")
	}
	return request, err
}

// refusal is an answer other than success.
type refusal struct {
	status int
	// kind is the server's name for the error. It is empty if the answer was not in the catalog's format.
	kind, message string
}

func (r *refusal) Error() string {
	return strings.TrimRight(fmt.Sprintf("it answered %d %s: %s", r.status, r.kind, r.message), ": ")
}

// newRefusal keeps the request's secrets out of a message that repeats them.
func newRefusal(status int, kind, message string, secrets ...string) *refusal {
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[hidden]")
		}
	}
	return &refusal{status, kind, strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
}

func mayPass(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// Identity returns the region and the credentials that sign requests to AWS.
type Identity func(context.Context) (aws.Config, error)

// signer signs with Signature Version 4.
type signer struct {
	service  string
	identity Identity

	lock  sync.Mutex
	found *aws.Config
}

func (s *signer) config(ctx context.Context) (aws.Config, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.found == nil {
		config, err := s.identity(ctx)
		if err != nil {
			return aws.Config{}, err
		}
		if config.Region == "" {
			return aws.Config{}, errors.New("it has no region; set lake.catalog.region or AWS_REGION")
		}
		s.found = &config
	}
	return *s.found, nil
}

// sign returns the session token, if it sent one.
func (s *signer) sign(request *http.Request, body []byte) (token string, err error) {
	ctx := request.Context()
	config, err := s.config(ctx)
	if err != nil {
		return "", err
	}
	key, err := config.Credentials.Retrieve(ctx)
	if err != nil {
		return "", unavailable(ctx, fmt.Errorf("renew the credentials: %w", err))
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return key.SessionToken, v4.NewSigner().SignHTTP(ctx, key, request, hash, s.service, config.Region, time.Now())
}
