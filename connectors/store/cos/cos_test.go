package cos

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket/buckettest"
	"lakefeed/connectors/store/cos/costest"
)

func TestAgainstStandIn(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) buckettest.Subject {
		server := costest.Start(t)
		return buckettest.Subject{
			Server: server.Server, Bucket: costest.Bucket, Region: costest.Region,
			Domain: costest.Domain, RoleARN: costest.RoleARN,
			StartMetadata: server.StartMetadata, StartTokenService: server.StartTokenService,
			Variables: []auth.KeyVariables{
				{
					ID: "TENCENTCLOUD_SECRET_ID", Secret: "TENCENTCLOUD_SECRET_KEY",
					Token: "TENCENTCLOUD_SESSION_TOKEN",
				},
			},
			Open: func(ctx context.Context, s buckettest.Settings) (store.Store, error) { return Open(ctx, Config(s)) },
		}
	})
}

func TestRegionFromTheEnvironment(t *testing.T) {
	t.Setenv("TENCENTCLOUD_REGION", "ap-beijing")
	if _, region, err := (Config{Bucket: "lake-125"}).locate(); region != "ap-beijing" {
		t.Fatalf("got %q, %v", region, err)
	}
}

func TestLocate(t *testing.T) {
	t.Setenv("TENCENTCLOUD_REGION", "")
	for _, c := range []struct{ bucket, endpoint, region, want string }{
		{"lake-125", "", "ap-guangzhou", "https://lake-125.cos.ap-guangzhou.myqcloud.com ap-guangzhou"},
		{
			"lake-125", "cos-internal.ap-beijing.tencentcos.cn", "",
			"https://lake-125.cos-internal.ap-beijing.tencentcos.cn ap-beijing",
		},
		{
			"lake-125", "http://lake-125.cos.ap-beijing.myqcloud.com/", "",
			"http://lake-125.cos.ap-beijing.myqcloud.com ap-beijing",
		},
		{
			"lake-125", "cos.accelerate.myqcloud.com", "ap-beijing",
			"https://lake-125.cos.accelerate.myqcloud.com ap-beijing",
		},
		{"lake-125", "other-125.cos.ap-beijing.myqcloud.com", "", "another bucket"},
		{"lake-125", "cos.ap-beijing.myqcloud.com", "ap-guangzhou", "the endpoint is in ap-beijing"},
		{"lake-125", "", "", "set region"},
		{"lake-125", "", "South China", "not a region"},
		{"lake", "", "ap-guangzhou", "APPID"},
	} {
		endpoint, region, err := Config{Bucket: c.bucket, Endpoint: c.endpoint, Region: c.region}.locate()
		got := fmt.Sprintln(endpoint, region, err)
		if !strings.Contains(got, c.want) || strings.Contains(got, "password") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestKeyThatMeansTheBucketIsRefused(t *testing.T) {
	server := costest.Start(t)
	key := server.Issue(time.Hour)
	s, err := Open(t.Context(), Config{
		Bucket: costest.Bucket, Endpoint: server.URL, Credentials: auth.Credentials{Key: &key},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Put(t.Context(), "..", nil); err == nil || !strings.Contains(err.Error(), "needs a name") {
		t.Fatalf("got %v", err)
	}
	if got, inside := s.Key("cosn://" + costest.Bucket + "/a/b"); got != "a/b" || !inside {
		t.Fatalf("Hadoop's address has the key %q, %v", got, inside)
	}
}
