package oss

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket/buckettest"
	"lakefeed/connectors/store/oss/osstest"
)

func TestAgainstStandIn(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) buckettest.Subject {
		server := osstest.Start(t)
		return buckettest.Subject{
			Server: server.Server, Bucket: osstest.Bucket, Region: osstest.Region,
			Domain: osstest.Domain, RoleARN: osstest.RoleARN,
			StartMetadata: server.StartMetadata, StartTokenService: server.StartTokenService,
			Variables: []auth.KeyVariables{
				{
					ID: "OSS_ACCESS_KEY_ID", Secret: "OSS_ACCESS_KEY_SECRET",
					Token: "OSS_SESSION_TOKEN",
				},
				{
					ID: "ALIBABA_CLOUD_ACCESS_KEY_ID", Secret: "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
					Token: "ALIBABA_CLOUD_SECURITY_TOKEN",
				},
			},
			Open: func(ctx context.Context, s buckettest.Settings) (store.Store, error) { return Open(ctx, Config(s)) },
		}
	})
}

func TestRegionFromTheEnvironment(t *testing.T) {
	t.Setenv("OSS_REGION", "cn-beijing")
	if _, region, err := (Config{Bucket: "lake"}).locate(); region != "cn-beijing" {
		t.Fatalf("got %q, %v", region, err)
	}
}

func TestLocate(t *testing.T) {
	t.Setenv("OSS_REGION", "")
	for _, c := range []struct{ bucket, endpoint, region, want string }{
		{"lake", "", "cn-hangzhou", "https://oss-cn-hangzhou.aliyuncs.com cn-hangzhou"},
		{"lake", "", "oss-cn-hangzhou", "https://oss-cn-hangzhou.aliyuncs.com cn-hangzhou"},
		{
			"lake", "http://oss-ap-southeast-1-internal.aliyuncs.com/", "",
			"http://oss-ap-southeast-1-internal.aliyuncs.com ap-southeast-1",
		},
		{"lake", "lake.oss-cn-beijing.aliyuncs.com", "", "https://oss-cn-beijing.aliyuncs.com cn-beijing"},
		{"lake", "cn-beijing.oss.aliyuncs.com", "", "https://cn-beijing.oss.aliyuncs.com cn-beijing"},
		{"lake", "oss-accelerate.aliyuncs.com", "cn-beijing", "https://oss-accelerate.aliyuncs.com cn-beijing"},
		{"lake", "oss-accelerate.aliyuncs.com", "", "set region"},
		{"lake", "", "", "set region"},
		{"lake", "", "China East", "not a region"},
		{"Lake", "", "cn-beijing", "small letters"},
		{"lake", "https://user:password@host", "cn-beijing", "an endpoint is a host"},
		{"lake", "oss://lake", "cn-beijing", "an endpoint is a host"},
	} {
		endpoint, region, err := Config{Bucket: c.bucket, Endpoint: c.endpoint, Region: c.region}.locate()
		got := fmt.Sprintln(endpoint, region, err)
		if !strings.Contains(got, c.want) || strings.Contains(got, "password") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
