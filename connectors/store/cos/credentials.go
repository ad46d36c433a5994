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
	"lakefeed/connectors/store/bucket"
)

func tencent(region string) auth.Cloud {
	return auth.Cloud{
		Variables:    [][3]string{{"TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY", "TENCENTCLOUD_SESSION_TOKEN"}},
		Metadata:     "http://metadata.tencentyun.com",
		InstanceRole: instanceRole,
		Assume: func(ctx context.Context, with auth.Key, role auth.Role) (auth.Key, error) {
			return assume(ctx, region, with, role)
		},
	}
}

type temporaryKey struct{ TmpSecretID, TmpSecretKey, Token string }

// instanceRole does without the SDK's transport, which has a fixed address and no time-out.
func instanceRole(ctx context.Context, metadata string) (auth.Key, error) {
	var key struct {
		temporaryKey
		ExpiredTime int64
	}
	err := auth.AskRole(ctx, metadata+"/latest/meta-data/cam/security-credentials/", http.Header{}, &key)
	return auth.Key{ID: key.TmpSecretID, Secret: key.TmpSecretKey, Token: key.Token, Expires: time.Unix(key.ExpiredTime, 0)}, err
}

// assume uses Tencent Cloud's general client, since the COS SDK cannot assume a role.
func assume(ctx context.Context, region string, with auth.Key, role auth.Role) (auth.Key, error) {
	endpoint, err := bucket.ParseEndpoint(cmp.Or(role.Endpoint, "sts.tencentcloudapi.com"))
	if err != nil {
		return auth.Key{}, &bucket.Reply{Message: err.Error()}
	}
	settings := profile.NewClientProfile()
	settings.HttpProfile.Scheme, settings.HttpProfile.Endpoint, settings.Language = endpoint.Scheme, endpoint.Host, "en-US"
	parameters := map[string]any{"RoleArn": role.ARN, "RoleSessionName": role.SessionName, "DurationSeconds": int(role.Duration.Seconds())}
	if role.ExternalID != "" {
		parameters["ExternalId"] = role.ExternalID
	}
	request, response := tchttp.NewCommonRequest("sts", "2018-08-13", "AssumeRole"), tchttp.NewCommonResponse()
	request.SetContext(ctx)
	if err := request.SetActionParameters(parameters); err != nil {
		return auth.Key{}, err
	}
	client := common.NewCommonClient(common.NewTokenCredential(with.ID, with.Secret, with.Token), region, settings)
	// Otherwise each renewal would leave a pool of connections behind.
	client.WithHttpTransport(http.DefaultTransport)
	expires := time.Now().Add(role.Duration)
	if err := client.Send(request, response); err != nil {
		return auth.Key{}, tokenServiceError(err, with)
	}
	var answer struct {
		Response struct{ Credentials temporaryKey }
	}
	if json.Unmarshal(response.GetBody(), &answer) != nil {
		return auth.Key{}, errNoAnswer
	}
	key := answer.Response.Credentials
	return auth.Key{ID: key.TmpSecretID, Secret: key.TmpSecretKey, Token: key.Token, Expires: expires}, nil
}

var errNoAnswer = errors.New("the token service answered with neither a key nor a reason")

func tokenServiceError(err error, with auth.Key) error {
	said, ok := errors.AsType[*tcerrors.TencentCloudSDKError](err)
	if !ok {
		return bucket.WithoutURL(err)
	}
	text := said.Code + ": " + with.Hide(said.Message)
	switch family, _, _ := strings.Cut(said.Code, "."); {
	case said.Code == "ClientError.NetworkError", family == "InternalError", family == "RequestLimitExceeded", family == "ServiceUnavailable":
		return errors.New(text)
	case family == "ClientError":
		// The message quotes a reply that the client could not read, which may hold a key.
		return errNoAnswer
	}
	return &bucket.Reply{Message: text}
}
