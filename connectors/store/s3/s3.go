// Package s3 is the store on Amazon S3 and on the servers that speak its API.
//
// Start at Open. service.go maps each request onto the AWS SDK, and package bucket does the rest.
package s3

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// Config names a bucket and says how to reach it. What it leaves empty comes from the AWS SDK's usual places:
// the environment, the shared files and the machine's role.
type Config struct {
	Bucket, Prefix string
	Endpoint       string
	// PathStyle puts the bucket in the path. It defaults to true at an endpoint outside AWS.
	PathStyle *bool
	// Identity is the bucket's region, and who signs the requests.
	Identity auth.AWS
}

// Open gets the first access key, and makes no request to the bucket.
func Open(ctx context.Context, c Config) (store.Store, error) {
	loaded, err := c.Identity.LoadAndVerify(ctx)
	if err != nil {
		return nil, fmt.Errorf("s3://%s: %w", c.Bucket, bucket.OpenError(err))
	}
	api := &service{client: s3.NewFromConfig(loaded, c.configure), bucket: &c.Bucket}
	return bucket.New(api, []string{"s3", "s3a", "s3n"}, c.Bucket, c.Prefix), nil
}

func (c Config) configure(o *s3.Options) {
	o.Region = cmp.Or(o.Region, auth.DefaultAWSRegion)
	o.Retryer = aws.NopRetryer{} // package bucket retries
	if c.Endpoint != "" {
		o.BaseEndpoint = new(auth.WithScheme(c.Endpoint))
	}
	o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
	if c.PathStyle != nil {
		o.UsePathStyle = *c.PathStyle
	}
	// The SDK would send its checksum in a chunked trailer, which many servers refuse.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	// Expect: 100-continue would cost each part a round trip.
	o.ContinueHeaderThresholdBytes = -1
}
