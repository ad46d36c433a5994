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

	"lakefeed/connectors/auth"
)

// mskRegion finds the region in a host such as b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com.
var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z]+(?:-[a-z]+)+-\d+)\.`)

// MSKIAM logs in with Amazon MSK's mechanism AWS_MSK_IAM, whose one message is a presigned request.
// The region defaults to the one in the broker's name, and then to the SDK's.
//
// The AWS SDK does the signing. franz-go's version of this mechanism is not used, because it cannot be given a region.
func MSKIAM(identity auth.AWS) *SASL {
	// The configuration is loaded at the first login, which is when a broker's name is known.
	var once sync.Once
	var config aws.Config
	var configErr error
	start := func(ctx context.Context, host string) (conversation, error) {
		once.Do(func() { config, configErr = loadMSKConfig(identity, host) })
		if configErr != nil {
			return conversation{}, fmt.Errorf("MSK IAM: %w", configErr)
		}
		key, err := config.Credentials.Retrieve(ctx)
		if err != nil {
			return conversation{}, unavailable("MSK IAM: no AWS credentials (%v): "+
				"check those under sasl.aws, or of the environment", err)
		}
		message, err := signConnect(ctx, key, host, config.Region)
		return conversation{initial: message, secret: key.SessionToken}, err
	}
	return &SASL{
		mechanism: "AWS_MSK_IAM",
		advice:    "check the AWS credentials, the region, the clock, and that a policy allows kafka-cluster:Connect",
		start:     start,
	}
}

// loadMSKConfig makes no request.
func loadMSKConfig(identity auth.AWS, host string) (aws.Config, error) {
	if match := mskRegion.FindStringSubmatch(strings.ToLower(host)); match != nil {
		identity.Region = cmp.Or(identity.Region, match[1])
	}
	config, err := identity.Load(context.Background())
	if err == nil && config.Region == "" {
		err = errors.New("the broker's name has no region: set sasl.aws.region")
	}
	return config, err
}

// signConnect presigns the action kafka-cluster:Connect, and returns the signed query as the JSON that MSK reads.
func signConnect(ctx context.Context, key aws.Credentials, host, region string) ([]byte, error) {
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {"900"}}
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: query.Encode()},
		Header: http.Header{},
	}
	emptyBodyHash := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, key, request, emptyBodyHash, "kafka-cluster", region, time.Now())
	if err != nil {
		return nil, err
	}
	signedURL, err := url.Parse(signed)
	if err != nil {
		return nil, auth.WithoutURL(err)
	}
	message := map[string]string{"version": "2020_10_22", "host": host, "user-agent": clientID}
	for name, values := range signedURL.Query() {
		message[strings.ToLower(name)] = values[0]
	}
	return json.Marshal(message)
}
