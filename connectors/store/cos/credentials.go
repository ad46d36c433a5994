package cos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tcerrors "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/errors"
	tchttp "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/http"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/profile"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

// tencentCloud needs the region only to assume a role.
func tencentCloud(region string) auth.Cloud {
	return auth.Cloud{
		Variables: []auth.KeyVariables{
			{ID: "TENCENTCLOUD_SECRET_ID", Secret: "TENCENTCLOUD_SECRET_KEY", Token: "TENCENTCLOUD_SESSION_TOKEN"},
		},
		MetadataURL: "http://metadata.tencentyun.com",
		InstanceKey: instanceKey,
		AssumeRole: func(ctx context.Context, caller auth.Key, role auth.Role) (auth.Key, error) {
			return assumeRole(ctx, region, caller, role)
		},
	}
}

// temporaryKey is a key as the metadata service and the token service spell it.
type temporaryKey struct{ TmpSecretID, TmpSecretKey, Token string }

func (k temporaryKey) expiringAt(expires time.Time) auth.Key {
	return auth.Key{ID: k.TmpSecretID, Secret: k.TmpSecretKey, Token: k.Token, Expires: expires}
}

// instanceKey gets the access key of the instance's role. It does not use the SDK's transport, which has a fixed
// address and no time-out.
func instanceKey(ctx context.Context, metadataURL string) (auth.Key, error) {
	var key struct {
		temporaryKey
		ExpiredTime int64
	}
	err := auth.ReadInstanceKey(ctx, metadataURL+"/latest/meta-data/cam/security-credentials/", http.Header{}, &key)
	return key.expiringAt(time.Unix(key.ExpiredTime, 0)), err
}

// assumeRole uses Tencent Cloud's general client, since the COS SDK cannot assume a role.
func assumeRole(ctx context.Context, region string, caller auth.Key, role auth.Role) (auth.Key, error) {
	client, err := newTokenServiceClient(region, caller, cmp.Or(role.Endpoint, "sts.tencentcloudapi.com"))
	if err != nil {
		return auth.Key{}, err
	}
	parameters := map[string]any{
		"RoleArn": role.ARN, "RoleSessionName": role.SessionName, "DurationSeconds": int(role.Duration.Seconds()),
	}
	if role.ExternalID != "" {
		parameters["ExternalId"] = role.ExternalID
	}
	request := tchttp.NewCommonRequest("sts", "2018-08-13", "AssumeRole")
	request.SetContext(ctx)
	if err := request.SetActionParameters(parameters); err != nil {
		return auth.Key{}, err
	}
	expires := time.Now().Add(role.Duration)
	response := tchttp.NewCommonResponse()
	if err := client.Send(request, response); err != nil {
		return auth.Key{}, tokenServiceError(err, caller)
	}
	var reply struct {
		Response struct{ Credentials temporaryKey }
	}
	if json.Unmarshal(response.GetBody(), &reply) != nil {
		return auth.Key{}, auth.ErrMalformedKeyReply
	}
	return reply.Response.Credentials.expiringAt(expires), nil
}

func newTokenServiceClient(region string, caller auth.Key, endpoint string) (*common.Client, error) {
	address, err := auth.ParseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	settings := profile.NewClientProfile()
	settings.HttpProfile.Scheme = address.Scheme
	settings.HttpProfile.Endpoint = address.Host
	settings.Language = "en-US"
	credential := common.NewTokenCredential(caller.ID, caller.Secret, caller.Token)
	client := common.NewCommonClient(credential, region, settings)
	// The transport is shared, because otherwise each renewal would leave a pool of connections behind.
	return client.WithHttpTransport(http.DefaultTransport), nil
}

func tokenServiceError(err error, caller auth.Key) error {
	reply, ok := errors.AsType[*tcerrors.TencentCloudSDKError](err)
	if !ok {
		return auth.ConnectionError(err)
	}
	err = errors.New(reply.Code + ": " + caller.Redact(reply.Message))
	if reply.Code == "ClientError.NetworkError" {
		return retry.Transient(err)
	}
	switch family, _, _ := strings.Cut(reply.Code, "."); family {
	case "InternalError", "RequestLimitExceeded", "ServiceUnavailable":
		return retry.Transient(err)
	case "ClientError":
		// The message quotes a reply that the client could not read, which may hold a key.
		return auth.ErrMalformedKeyReply
	default:
		return err
	}
}
