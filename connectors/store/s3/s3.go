// Package s3 is the store on Amazon S3 and the servers that speak its API.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// Config names a bucket and the way to it. What it leaves empty comes from the
// AWS SDK's usual places: the environment, the shared files and the machine's role.
type Config struct {
	Bucket, Prefix   string
	Endpoint, Region string
	// PathStyle puts the bucket in the path. It defaults to true at an endpoint outside AWS.
	PathStyle   *bool
	Credentials *Credentials
	// InstanceRole passes over the environment and the shared files.
	InstanceRole bool
	// MetadataEndpoint replaces the address at which the instance's role is looked up.
	MetadataEndpoint string
	// AssumeRole is assumed with the credentials that the rest gives.
	AssumeRole *auth.Role
	// Keys replaces every other source of credentials, and is asked at each request.
	Keys aws.CredentialsProvider
}

// Credentials are a static key.
type Credentials struct{ AccessKeyID, SecretAccessKey, SessionToken string }

// Identity returns the region and the credentials that sign requests.
func (c Config) Identity(ctx context.Context) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithEC2IMDSEndpoint(c.MetadataEndpoint),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().
			WithDialerOptions(func(d *net.Dialer) { d.Timeout = 5 * time.Second }).
			WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost, t.WriteBufferSize = 32, 64<<10 })),
	}
	if key := c.Credentials; key != nil && c.InstanceRole {
		return aws.Config{}, errors.New("give a key or use the instance's role, not both")
	} else if key != nil {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(key.AccessKeyID, key.SecretAccessKey, key.SessionToken)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err == nil {
		if c.Keys != nil {
			loaded.Credentials = c.Keys
		} else if c.InstanceRole {
			loaded.Credentials = instanceRole(loaded)
		}
		_, err = loaded.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return loaded, fmt.Errorf("no credentials: set credentials in the configuration, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %w", err)
	}
	if c.AssumeRole != nil {
		loaded.Credentials, err = assume(ctx, loaded, *c.AssumeRole)
	}
	return loaded, err
}

// Open makes no request to the bucket.
func Open(ctx context.Context, c Config) (store.Store, error) {
	loaded, err := c.Identity(ctx)
	if err != nil {
		return nil, fmt.Errorf("s3://%s: %w", c.Bucket, err)
	}
	client := s3.NewFromConfig(loaded, func(o *s3.Options) {
		o.Region, o.Retryer = cmp.Or(o.Region, "us-east-1"), aws.NopRetryer{}
		if c.Endpoint != "" && !strings.Contains(c.Endpoint, "://") {
			c.Endpoint = "https://" + c.Endpoint
		}
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
		if c.PathStyle != nil {
			o.UsePathStyle = *c.PathStyle
		}
		// The SDK would send its checksum in a chunked trailer, which many servers refuse.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	return bucket.New(&service{client, &c.Bucket}, []string{"s3", "s3a", "s3n"}, c.Bucket, c.Prefix), nil
}
