package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakefeed/internal/retry"
)

// DefaultAWSRegion serves the requests that work in any region.
const DefaultAWSRegion = "us-east-1"

// AWS is who signs requests to S3, Glue, MSK or a REST catalog. What it leaves empty comes from the AWS SDK's
// usual places: the environment, the shared files and the machine's role.
type AWS struct {
	Region      string
	Credentials Credentials
	// Provider, if set, replaces the access key that Credentials would give. It is asked at each request.
	Provider aws.CredentialsProvider
}

// Load returns the SDK's configuration, whose credentials renew themselves. It makes no request.
func (a AWS) Load(ctx context.Context) (aws.Config, error) {
	if a.Credentials.Key != nil && a.Credentials.InstanceRole {
		return aws.Config{}, errKeyAndInstanceRole
	}
	options := []func(*config.LoadOptions) error{
		config.WithRegion(a.Region),
		config.WithEC2IMDSEndpoint(a.Credentials.MetadataEndpoint),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(newAWSClient()),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	if a.Credentials.Key != nil {
		key := a.Credentials.Key.trimmed()
		static := credentials.NewStaticCredentialsProvider(key.ID, key.Secret, key.Token)
		options = append(options, config.WithCredentialsProvider(static))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, noAWSCredentials(err)
	}
	if a.Provider != nil {
		loaded.Credentials = a.Provider
	} else if a.Credentials.InstanceRole {
		loaded.Credentials = instanceRoleProvider(loaded)
	}
	if role := a.Credentials.AssumeRole; role != nil {
		loaded.Credentials, err = assumedRoleProvider(loaded, *role)
	}
	return loaded, err
}

// LoadAndVerify is Load that also gets the first access key, so that missing credentials or a refused role show at
// once. A static key is not sent anywhere, so a wrong one passes.
func (a AWS) LoadAndVerify(ctx context.Context) (aws.Config, error) {
	loaded, err := a.Load(ctx)
	if err != nil {
		return aws.Config{}, err
	}
	_, err = loaded.Credentials.Retrieve(ctx)
	if err == nil {
		return loaded, nil
	}
	if ctx.Err() != nil {
		return aws.Config{}, ctx.Err()
	}
	if failure, ok := errors.AsType[*assumeRoleError](err); ok {
		return aws.Config{}, fmt.Errorf("assume the role %s: %w", failure.arn, classifySTS(failure.cause))
	}
	return aws.Config{}, noAWSCredentials(err)
}

func noAWSCredentials(cause error) error {
	return fmt.Errorf("no credentials: set credentials in the configuration, "+
		"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %w", cause)
}

// newAWSClient is tuned for S3's parallel uploads. The SDK refuses AWS_CA_BUNDLE with any other type of client.
func newAWSClient() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = DialTimeout }).
		WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost = 32
			t.WriteBufferSize = 64 << 10
		})
}

// renewEarly keeps a key from expiring during a request.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }

func instanceRoleProvider(loaded aws.Config) aws.CredentialsProvider {
	provider := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.NewFromConfig(loaded) })
	return aws.NewCredentialsCache(provider, renewEarly)
}

// assumedRoleProvider trades the caller's key for one of the role.
func assumedRoleProvider(caller aws.Config, role Role) (aws.CredentialsProvider, error) {
	role, err := role.withDefaults()
	if err != nil {
		return nil, err
	}
	client := sts.NewFromConfig(caller, func(o *sts.Options) {
		o.Region = cmp.Or(o.Region, DefaultAWSRegion)
		if role.Endpoint != "" {
			o.BaseEndpoint = new(WithScheme(role.Endpoint))
		}
	})
	provider := stscreds.NewAssumeRoleProvider(client, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = role.SessionName
		o.Duration = role.Duration
		if role.ExternalID != "" {
			o.ExternalID = &role.ExternalID
		}
	})
	retrieve := func(ctx context.Context) (aws.Credentials, error) {
		// Get the caller's key first, so that a missing one is not reported as a failure of the token service.
		if _, err := caller.Credentials.Retrieve(ctx); err != nil {
			return aws.Credentials{}, err
		}
		// The SDK's cache drops the caller's deadline when it renews, and all callers wait for the renewal.
		ctx, cancel := context.WithTimeout(ctx, keyTimeout)
		defer cancel()
		key, err := provider.Retrieve(ctx)
		if err != nil {
			return aws.Credentials{}, &assumeRoleError{arn: role.ARN, cause: err}
		}
		return key, nil
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(retrieve), renewEarly), nil
}

// assumeRoleError is a failed request to AWS's token service, STS.
type assumeRoleError struct {
	arn   string
	cause error
}

func (e *assumeRoleError) Error() string {
	return fmt.Sprintf("assume the role %s: %v", e.arn, e.cause)
}

func (e *assumeRoleError) Unwrap() error { return e.cause }

func classifySTS(err error) error {
	reply, answered := AsAWSReply(err)
	if !answered {
		return ConnectionError(err)
	}
	err = fmt.Errorf("%s: %s", reply.Code, reply.Message)
	if retry.IsTransientStatus(reply.Status) || reply.Code == "Throttling" {
		return retry.Transient(err)
	}
	return err
}

// AWSReply is an AWS service's error reply, without the SDK's wrapping.
type AWSReply struct {
	Status        int
	Code, Message string
}

// AsAWSReply finds the service's reply in an error of the SDK. It reports false if there was none.
func AsAWSReply(err error) (AWSReply, bool) {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return AWSReply{}, false
	}
	reply := AWSReply{Code: apiErr.ErrorCode(), Message: apiErr.ErrorMessage()}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		reply.Status = response.HTTPStatusCode()
	}
	return reply, true
}
