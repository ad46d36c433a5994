package oss

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aliyun/credentials-go/credentials/providers"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store/bucket"
)

var alibaba = auth.Cloud{
	Variables: [][3]string{
		{"OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", "OSS_SESSION_TOKEN"},
		{"ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_SECURITY_TOKEN"},
	},
	Metadata:     "http://100.100.100.200",
	InstanceRole: instanceRole,
	Assume:       assume,
}

// instanceRole does without the SDK's provider, which has a fixed address, goes
// through the environment's proxy and does not say when its key expires.
func instanceRole(ctx context.Context, metadata string) (auth.Key, error) {
	header := http.Header{}
	token, err := auth.AskMetadata(ctx, http.MethodPut, metadata+"/latest/api/token", http.Header{"X-Aliyun-Ecs-Metadata-Token-Ttl-Seconds": {"60"}})
	// A service that refuses to make a token is one that needs none.
	if _, refused := errors.AsType[*bucket.Reply](err); err == nil {
		header.Set("X-Aliyun-Ecs-Metadata-Token", token)
	} else if !refused {
		return auth.Key{}, err
	}
	var key struct {
		AccessKeyID, AccessKeySecret, SecurityToken string
		Expiration                                  time.Time
	}
	err = auth.AskRole(ctx, metadata+"/latest/meta-data/ram/security-credentials/", header, &key)
	return auth.Key{ID: key.AccessKeyID, Secret: key.AccessKeySecret, Token: key.SecurityToken, Expires: key.Expiration}, err
}

// assume makes a provider for each key, since one caches without a lock and hides the expiry.
func assume(ctx context.Context, with auth.Key, role auth.Role) (auth.Key, error) {
	builder := providers.NewRAMRoleARNCredentialsProviderBuilder().
		WithAccessKeyId(with.ID).WithAccessKeySecret(with.Secret).WithSecurityToken(with.Token).
		WithRoleArn(role.ARN).WithExternalId(role.ExternalID).WithRoleSessionName(role.SessionName).
		WithDurationSeconds(int(role.Duration.Seconds()))
	if role.Endpoint != "" {
		endpoint, err := bucket.ParseEndpoint(role.Endpoint)
		if err != nil || endpoint.Scheme != "https" {
			return auth.Key{}, &bucket.Reply{Message: "its endpoint must be a host that serves https, such as sts-vpc.cn-hangzhou.aliyuncs.com"}
		}
		builder.WithStsEndpoint(endpoint.Host)
	}
	provider, err := builder.Build()
	if err != nil {
		return auth.Key{}, &bucket.Reply{Message: err.Error()}
	}
	// The provider takes no context, and gives up by itself after 15 seconds.
	var got *providers.Credentials
	done, expires := make(chan error, 1), time.Now().Add(role.Duration)
	go func() {
		var err error
		got, err = provider.GetCredentials()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return auth.Key{}, ctx.Err()
	case err = <-done:
	}
	if err != nil {
		return auth.Key{}, tokenServiceError(err, with)
	}
	return auth.Key{ID: got.AccessKeyId, Secret: got.AccessKeySecret, Token: got.SecurityToken, Expires: expires}, nil
}

// tokenServiceError replaces the provider's error, which quotes the whole URL or the whole reply.
func tokenServiceError(err error, with auth.Key) error {
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		return unsent.Err
	}
	var said struct{ Code, Message string }
	_, body, _ := strings.Cut(err.Error(), "{")
	if json.Unmarshal([]byte("{"+body), &said) != nil || said.Code == "" {
		return errors.New("the token service answered with neither a key nor a reason")
	}
	if strings.Contains(said.Code, "Signature") {
		// The message quotes the signed text, which holds the session token in an escaped form.
		said.Message = "check the credentials"
	}
	text := fmt.Sprintf("%s: %s", said.Code, with.Hide(said.Message))
	if strings.HasPrefix(said.Code, "Throttling") || said.Code == "InternalError" || said.Code == "ServiceUnavailable" {
		return errors.New(text)
	}
	return &bucket.Reply{Message: text}
}
