package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

const (
	// renewEarly keeps a key from expiring during a request.
	renewEarly = 5 * time.Minute
	// stsTimeout is needed because the SDK's cache renews without its caller's deadline, and all callers wait for it.
	stsTimeout = 10 * time.Second
)

func cached(provider aws.CredentialsProvider) aws.CredentialsProvider {
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
}

func instanceRole(loaded aws.Config) aws.CredentialsProvider {
	return cached(ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.NewFromConfig(loaded) }))
}

// assume gets the role's first key, so that a refusal shows at once.
func assume(ctx context.Context, loaded aws.Config, role auth.Role) (aws.CredentialsProvider, error) {
	role, err := role.Completed()
	if err != nil {
		return nil, err
	}
	loaded.Region = cmp.Or(loaded.Region, "us-east-1")
	var options []func(*sts.Options)
	if role.Endpoint != "" {
		endpoint, err := bucket.ParseEndpoint(role.Endpoint)
		if err != nil {
			return nil, fmt.Errorf("assume the role %s: %w", role.ARN, err)
		}
		options = append(options, func(o *sts.Options) { o.BaseEndpoint = aws.String(endpoint.String()) })
	}
	assumer := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded, options...), role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = role.SessionName, role.Duration
		if role.ExternalID != "" {
			o.ExternalID = &role.ExternalID
		}
	})
	provider := cached(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := context.WithTimeout(ctx, stsTimeout)
		defer cancel()
		return assumer.Retrieve(ctx)
	}))
	if _, err := provider.Retrieve(ctx); err != nil {
		if reply, ok := errors.AsType[*bucket.Reply](translate(err)); ok && reply.Status < 500 && reply.Code != "Throttling" {
			return nil, fmt.Errorf("assume the role %s: %s: %s", role.ARN, reply.Code, reply.Message)
		}
		return nil, fmt.Errorf("assume the role %s: %w: %v", role.ARN, cmp.Or(ctx.Err(), store.ErrUnavailable), translate(err)) //nolint:errorlint // the fetch's time-out is not the caller's
	}
	return provider, nil
}
