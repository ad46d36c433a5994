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
	"lakefeed/internal/retry"
)

var alibabaCloud = auth.Cloud{
	Variables: []auth.KeyVariables{
		{ID: "OSS_ACCESS_KEY_ID", Secret: "OSS_ACCESS_KEY_SECRET", Token: "OSS_SESSION_TOKEN"},
		{
			ID: "ALIBABA_CLOUD_ACCESS_KEY_ID", Secret: "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
			Token: "ALIBABA_CLOUD_SECURITY_TOKEN",
		},
	},
	MetadataURL: "http://100.100.100.200",
	InstanceKey: instanceKey,
	AssumeRole:  assumeRole,
}

// instanceKey gets the access key of the instance's role. It does not use the SDK's provider, which has a fixed
// address, goes through the environment's proxy and does not say when its key expires.
func instanceKey(ctx context.Context, metadataURL string) (auth.Key, error) {
	tokenLife := http.Header{"X-Aliyun-Ecs-Metadata-Token-Ttl-Seconds": {"60"}}
	token, err := auth.RequestMetadata(ctx, http.MethodPut, metadataURL+"/latest/api/token", tokenLife)
	if retry.IsTransient(err) {
		return auth.Key{}, err
	}
	// A service that refuses to make a token is one that needs none.
	header := http.Header{}
	if err == nil {
		header.Set("X-Aliyun-Ecs-Metadata-Token", token)
	}
	var key struct {
		AccessKeyID, AccessKeySecret, SecurityToken string
		Expiration                                  time.Time
	}
	err = auth.ReadInstanceKey(ctx, metadataURL+"/latest/meta-data/ram/security-credentials/", header, &key)
	if err != nil {
		return auth.Key{}, err
	}
	return auth.Key{
		ID: key.AccessKeyID, Secret: key.AccessKeySecret, Token: key.SecurityToken, Expires: key.Expiration,
	}, nil
}

// assumeRole makes a new provider for each key, because a provider caches without a lock and hides the expiry.
func assumeRole(ctx context.Context, caller auth.Key, role auth.Role) (auth.Key, error) {
	provider, err := newRoleProvider(caller, role)
	if err != nil {
		return auth.Key{}, err
	}
	expires := time.Now().Add(role.Duration)
	// The provider takes no context, and gives up by itself after 15 seconds.
	var key *providers.Credentials
	done := make(chan error, 1)
	go func() {
		var err error
		key, err = provider.GetCredentials()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return auth.Key{}, auth.ConnectionError(ctx.Err())
	case err = <-done:
	}
	if err != nil {
		return auth.Key{}, tokenServiceError(err, caller)
	}
	return auth.Key{ID: key.AccessKeyId, Secret: key.AccessKeySecret, Token: key.SecurityToken, Expires: expires}, nil
}

func newRoleProvider(caller auth.Key, role auth.Role) (*providers.RAMRoleARNCredentialsProvider, error) {
	builder := providers.NewRAMRoleARNCredentialsProviderBuilder().
		WithAccessKeyId(caller.ID).WithAccessKeySecret(caller.Secret).WithSecurityToken(caller.Token).
		WithRoleArn(role.ARN).WithExternalId(role.ExternalID).WithRoleSessionName(role.SessionName).
		WithDurationSeconds(int(role.Duration.Seconds()))
	if role.Endpoint != "" {
		endpoint, err := auth.ParseEndpoint(role.Endpoint)
		if err != nil || endpoint.Scheme != "https" {
			return nil, errors.New("its endpoint must be a host that serves https, " +
				"such as sts-vpc.cn-hangzhou.aliyuncs.com")
		}
		builder.WithStsEndpoint(endpoint.Host)
	}
	return builder.Build()
}

// tokenServiceError replaces the provider's error, which quotes the whole URL or the whole reply.
func tokenServiceError(err error, caller auth.Key) error {
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return auth.ConnectionError(err)
	}
	var reply struct{ Code, Message string }
	_, body, _ := strings.Cut(err.Error(), "{")
	if json.Unmarshal([]byte("{"+body), &reply) != nil || reply.Code == "" {
		return auth.ErrMalformedKeyReply
	}
	if strings.Contains(reply.Code, "Signature") {
		// The message quotes the signed text, which holds the session token in an escaped form.
		reply.Message = "check the credentials"
	}
	err = fmt.Errorf("%s: %s", reply.Code, caller.Redact(reply.Message))
	isThrottled := strings.HasPrefix(reply.Code, "Throttling")
	if isThrottled || reply.Code == "InternalError" || reply.Code == "ServiceUnavailable" {
		return retry.Transient(err)
	}
	return err
}
