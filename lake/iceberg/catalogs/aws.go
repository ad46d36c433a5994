package catalogs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Identity returns the region and the credentials that sign requests to AWS, as auth.AWS.LoadAndVerify does.
type Identity func(context.Context) (aws.Config, error)

// awsLogin loads an Identity at its first use.
type awsLogin struct {
	identity Identity
	config   lazy[aws.Config]
}

// current returns the SDK's configuration, and the key with which to sign the next request.
func (l *awsLogin) current(ctx context.Context) (aws.Config, aws.Credentials, error) {
	config, err := l.config.get(func() (aws.Config, error) { return l.identity(ctx) })
	if err != nil {
		return aws.Config{}, aws.Credentials{}, fromAuth(ctx, err)
	}
	if config.Region == "" {
		return aws.Config{}, aws.Credentials{}, errors.New("it has no region; set lake.catalog.region or AWS_REGION")
	}
	key, err := config.Credentials.Retrieve(ctx)
	if err != nil {
		return aws.Config{}, aws.Credentials{}, unavailable(ctx, fmt.Errorf("renew the credentials: %w", err))
	}
	return config, key, nil
}

// sign signs a request to service with Signature Version 4. It returns the session token that it added, if any.
func (l *awsLogin) sign(request *http.Request, body []byte, service string) (sessionToken string, err error) {
	ctx := request.Context()
	config, key, err := l.current(ctx)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", hash)
	return key.SessionToken, v4.NewSigner().SignHTTP(ctx, key, request, hash, service, config.Region, time.Now())
}
