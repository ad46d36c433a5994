package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"lakefeed/connectors/auth"
)

// mskRegion finds the region in b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com and its serverless and Chinese kin.
var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z]+(?:-[a-z]+)+-\d+)\.`)

// AWSIdentity is who logs in to MSK. What it leaves empty comes from the AWS SDK's usual places.
type AWSIdentity struct {
	// Region defaults to the one in the broker's name, and then to the SDK's.
	Region string
	Key    *auth.Key
	// AssumeRole is assumed with the credentials that the rest gives.
	AssumeRole *auth.Role
}

// MSKIAM logs in with Amazon MSK's mechanism AWS_MSK_IAM, whose one message is a presigned request.
func MSKIAM(who AWSIdentity) *SASL {
	var once sync.Once
	var loaded aws.Config
	var failure error
	begin := func(ctx context.Context, host string) (dialogue, error) {
		if once.Do(func() { loaded, failure = who.load(host) }); failure != nil {
			return dialogue{}, fmt.Errorf("MSK IAM: %w", failure)
		}
		key, err := loaded.Credentials.Retrieve(ctx)
		if err != nil {
			return dialogue{}, unavailable("MSK IAM: no AWS credentials (%v): check those under sasl.aws, or of the environment", err)
		}
		opening, err := signConnect(ctx, key, host, loaded.Region)
		return dialogue{opening: opening, secret: key.SessionToken}, err
	}
	return &SASL{mechanism: "AWS_MSK_IAM", advice: "check the AWS credentials, the region, the clock, and that a policy allows kafka-cluster:Connect", begin: begin}
}

// load makes no request.
func (who AWSIdentity) load(host string) (aws.Config, error) {
	if found := mskRegion.FindStringSubmatch(strings.ToLower(host)); found != nil {
		who.Region = cmp.Or(who.Region, found[1])
	}
	renewEarly := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }
	options := []func(*config.LoadOptions) error{config.WithRegion(who.Region), config.WithLogger(logging.Nop{}), config.WithCredentialsCacheOptions(renewEarly)}
	if key := who.Key; key != nil {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(key.ID, key.Secret, key.Token)))
	}
	loaded, err := config.LoadDefaultConfig(context.Background(), options...)
	if err == nil && loaded.Region == "" {
		err = errors.New("the broker's name has no region: set sasl.aws.region")
	}
	if err != nil || who.AssumeRole == nil {
		return loaded, err
	}
	role, err := who.AssumeRole.Completed()
	service := sts.NewFromConfig(loaded, func(o *sts.Options) {
		if role.Endpoint != "" && !strings.Contains(role.Endpoint, "://") {
			role.Endpoint = "https://" + role.Endpoint
		}
		if role.Endpoint != "" {
			o.BaseEndpoint = &role.Endpoint
		}
	})
	assumer := stscreds.NewAssumeRoleProvider(service, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = role.SessionName, role.Duration
		if role.ExternalID != "" {
			o.ExternalID = &role.ExternalID
		}
	})
	// The cache renews without its caller's deadline, and all later callers wait for that.
	loaded.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		return assumer.Retrieve(ctx)
	}), renewEarly)
	return loaded, err
}

func signConnect(ctx context.Context, key aws.Credentials, host, region string) ([]byte, error) {
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {"900"}}
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: query.Encode()}, Header: http.Header{}}
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, key, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", region, time.Now())
	if err != nil {
		return nil, err
	}
	_, signedQuery, _ := strings.Cut(signed, "?")
	if query, err = url.ParseQuery(signedQuery); err != nil {
		return nil, err
	}
	message := map[string]string{"version": "2020_10_22", "host": host, "user-agent": clientID}
	for name := range query {
		message[strings.ToLower(name)] = query.Get(name)
	}
	return json.Marshal(message)
}
