// Package oss is the store on Alibaba Cloud's Object Storage Service.
//
// Start at Open. service.go maps each request onto the vendor's SDK, credentials.go gets keys, and package bucket
// does the rest.
package oss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	sdk "github.com/aliyun/aliyun-oss-go-sdk/oss"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// Config names a bucket and says how to reach it.
type Config struct {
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
	regionalHost = regexp.MustCompile(`^(?:oss-([a-z0-9-]+?)(?:-internal)?|([a-z0-9-]+)\.oss)\.aliyuncs\.com$`)
	regionName   = regexp.MustCompile(`^[a-z0-9-]+$`)
)

// Open gets the first access key, and makes no request to the bucket.
func Open(ctx context.Context, c Config) (store.Store, error) {
	session, err := c.startSession(ctx)
	if err != nil {
		return nil, fmt.Errorf("oss://%s: %w", c.Bucket, err)
	}
	return bucket.New(&service{session}, []string{"oss"}, c.Bucket, c.Prefix), nil
}

func (c Config) startSession(ctx context.Context) (*bucket.Session[*sdk.Bucket], error) {
	endpoint, region, err := c.locate()
	if err != nil {
		return nil, err
	}
	source, err := alibabaCloud.Source(c.Credentials)
	if err != nil {
		return nil, err
	}
	httpClient := bucket.NewClient(c.Proxy)
	return bucket.StartSession(ctx, source, func(key auth.Key) (*sdk.Bucket, error) {
		// Our service type checks CRCs, because the SDK does not on reads.
		client, err := sdk.New(endpoint, key.ID, key.Secret, sdk.SecurityToken(key.Token), sdk.HTTPClient(httpClient),
			sdk.AuthVersion(sdk.AuthV4), sdk.Region(region), sdk.UseCname(c.CNAME), sdk.EnableCRC(false))
		if err != nil {
			return nil, err
		}
		return client.Bucket(c.Bucket)
	})
}

// locate returns the endpoint without the bucket's name, and the region that signatures name.
func (c Config) locate() (endpoint, region string, err error) {
	if sdk.CheckBucketName(c.Bucket) != nil {
		return "", "", errors.New("a bucket's name has 3 to 63 small letters, digits and inner hyphens")
	}
	if c.Endpoint == "" && c.Region == "" {
		c.Region = os.Getenv("OSS_REGION")
	}
	// The console shows a region both as cn-hangzhou and as oss-cn-hangzhou.
	region = strings.TrimPrefix(c.Region, "oss-")
	switch {
	case region != "" && !regionName.MatchString(region):
		return "", "", fmt.Errorf("%q is not a region like cn-hangzhou", c.Region)
	case c.Endpoint == "" && c.CNAME:
		return "", "", errors.New("set endpoint to the bucket's own domain")
	case c.Endpoint == "" && region == "":
		return "", "", errors.New("set region, such as cn-hangzhou, or endpoint, or OSS_REGION")
	}
	u, err := auth.ParseEndpoint(cmp.Or(c.Endpoint, "oss-"+region+".aliyuncs.com"))
	if err != nil {
		return "", "", err
	}
	host, namesBucket := strings.CutPrefix(u.Hostname(), c.Bucket+".")
	if namesBucket && regionalHost.MatchString(host) {
		region = cmp.Or(region, regionOf(host))
		if !c.CNAME {
			u.Host = strings.TrimPrefix(u.Host, c.Bucket+".")
		}
	}
	region = cmp.Or(region, regionOf(u.Hostname()))
	if region == "" {
		return "", "", fmt.Errorf("set region, such as cn-hangzhou: requests are signed for one, "+
			"and the endpoint %s names none", u.Host)
	}
	return u.String(), region, nil
}

// regionOf returns "" for a host that is not one region's endpoint.
func regionOf(host string) string {
	match := regionalHost.FindStringSubmatch(host)
	if match == nil || strings.HasPrefix(match[1], "accelerate") {
		return ""
	}
	return match[1] + match[2] // only one of the groups matches
}
