// Package cos is the store on Tencent Cloud Object Storage.
//
// Start at Open. service.go maps each request onto the vendor's SDK, credentials.go gets keys, and package bucket
// does the rest.
package cos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	sdk "github.com/tencentyun/cos-go-sdk-v5"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// Config names a bucket and says how to reach it.
type Config struct {
	// Bucket ends in the account's APPID: lake-1250000000.
	Bucket, Prefix string
	// Region is enough by itself, and so is an Endpoint that names its region.
	Endpoint, Region string
	// CNAME says that Endpoint is a domain of the bucket's own.
	CNAME bool
	// Proxy replaces the environment's proxy for requests to the bucket.
	Proxy       *url.URL
	Credentials auth.Credentials
}

var (
	bucketName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*-[0-9]+$`)
	regionalHost = regexp.MustCompile(`\.cos(?:-internal)?\.([a-z0-9]+-[a-z0-9-]+)\.(?:myqcloud\.com|tencentcos\.cn)$`)
	regionName   = regexp.MustCompile(`^[a-z0-9-]+$`)
)

// Open gets the first access key, and makes no request to the bucket.
func Open(ctx context.Context, c Config) (store.Store, error) {
	session, err := c.startSession(ctx)
	if err != nil {
		return nil, fmt.Errorf("cos://%s: %w", c.Bucket, err)
	}
	// Hadoop's connector, and so Spark and Flink, write cosn://.
	return bucket.New(&service{session}, []string{"cos", "cosn"}, c.Bucket, c.Prefix), nil
}

func (c Config) startSession(ctx context.Context) (*bucket.Session[*sdk.Client], error) {
	address, region, err := c.locate()
	if err != nil {
		return nil, err
	}
	if c.Credentials.AssumeRole != nil && region == "" {
		return nil, errors.New("set region, such as ap-guangzhou: assuming a role needs one")
	}
	source, err := tencentCloud(region).Source(c.Credentials)
	if err != nil {
		return nil, err
	}
	transport := bucket.NewClient(c.Proxy).Transport
	return bucket.StartSession(ctx, source, func(key auth.Key) (*sdk.Client, error) {
		signing := &sdk.AuthorizationTransport{
			SecretID: key.ID, SecretKey: key.Secret, SessionToken: key.Token, Transport: transport,
		}
		client := sdk.NewClient(&sdk.BaseURL{BucketURL: address}, &http.Client{Transport: signing})
		client.Conf.RetryOpt.Count = 1 // one attempt: package bucket retries
		client.Conf.EnableCRC = false  // service checks CRCs itself, because the SDK does not on reads
		return client, nil
	})
}

// locate returns the bucket's own address, since COS has no path style, and its region if known.
func (c Config) locate() (address *url.URL, region string, err error) {
	if c.Endpoint == "" && c.Region == "" {
		c.Region = os.Getenv("TENCENTCLOUD_REGION")
	}
	switch {
	case !bucketName.MatchString(c.Bucket):
		return nil, "", errors.New("a bucket's name ends in the account's APPID, as in lake-1250000000")
	case c.Region != "" && !regionName.MatchString(c.Region):
		return nil, "", fmt.Errorf("%q is not a region like ap-guangzhou", c.Region)
	case c.Endpoint == "" && c.CNAME:
		return nil, "", errors.New("set endpoint to the bucket's own domain")
	case c.Endpoint == "" && c.Region == "":
		return nil, "", errors.New("set region, such as ap-guangzhou, or endpoint, or TENCENTCLOUD_REGION")
	}
	address, err = auth.ParseEndpoint(cmp.Or(c.Endpoint, "cos."+c.Region+".myqcloud.com"))
	if err != nil {
		return nil, "", err
	}
	if !c.CNAME && net.ParseIP(address.Hostname()) == nil && !strings.HasPrefix(address.Host, c.Bucket+".") {
		address.Host = c.Bucket + "." + address.Host
	}
	if match := regionalHost.FindStringSubmatch(address.Hostname()); match != nil {
		region = match[1]
		if c.Region != "" && c.Region != region {
			return nil, "", fmt.Errorf("the endpoint is in %s, but region is %s", region, c.Region)
		}
	}
	if before, _, found := strings.Cut(address.Host, ".cos."); found && !c.CNAME && before != c.Bucket {
		return nil, "", errors.New("the endpoint names another bucket; give one like cos.ap-guangzhou.myqcloud.com")
	}
	return address, cmp.Or(c.Region, region), nil
}
