package catalogs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

// glueTransientKinds are the errors that may end by themselves, though their status is 400.
var glueTransientKinds = []string{
	"ThrottlingException", "OperationTimeoutException", "InternalServiceException", "ResourceNotReadyException",
	"ExpiredTokenException",
}

// glueClient is the AWS SDK's client, set up at its first use to send each request exactly once.
type glueClient struct {
	endpoint string
	http     *httpClient
	login    *awsLogin
	sdk      lazy[*glue.Client]
}

func newGlueClient(c GlueConfig) *glueClient {
	return &glueClient{endpoint: c.Endpoint, http: &httpClient{loadTLS: c.TLS}, login: &awsLogin{identity: c.Identity}}
}

func (c *glueClient) configure(o *glue.Options) {
	// A commit that the SDK repeated could meet its own first attempt, and report a conflict for a commit that
	// succeeded. Its caller would then delete files that the table uses.
	o.Retryer = aws.NopRetryer{}
	o.RetryMaxAttempts = 0 // AWS_MAX_ATTEMPTS must not wrap the retryer
	o.HTTPClient = c.http
	if c.endpoint != "" {
		o.BaseEndpoint = &c.endpoint
	}
}

// glueOperation is a method of the SDK's client, such as (*glue.Client).GetTable.
type glueOperation[In, Out any] func(*glue.Client, context.Context, *In, ...func(*glue.Options)) (*Out, error)

// callGlue makes one request, and classifies its failure.
func callGlue[In, Out any](ctx context.Context, c *glueClient, operation glueOperation[In, Out], in *In) (*Out, error) {
	// The key is fetched here, so that a failure of the token service is not taken for one of Glue.
	config, key, err := c.login.current(ctx)
	if err != nil {
		return nil, fmt.Errorf("the Glue catalog: %w", err)
	}
	client, _ := c.sdk.get(func() (*glue.Client, error) { return glue.NewFromConfig(config, c.configure), nil })
	out, err := operation(client, ctx, in, func(o *glue.Options) {
		o.Credentials = credentials.StaticCredentialsProvider{Value: key}
	})
	if failure, ok := errors.AsType[*smithy.OperationError](err); ok {
		cause := classifyGlue(ctx, failure.Err, key.SessionToken)
		return nil, fmt.Errorf("the Glue catalog: %s: %w", failure.OperationName, cause)
	}
	return out, err
}

// classifyGlue drops the SDK's wrapping, and marks the failures that are transient.
func classifyGlue(ctx context.Context, err error, sessionToken string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return unsent.Err // httpClient has classified it
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || response.HTTPStatusCode() == http.StatusOK {
		return err
	}
	// A gateway's error page is no reply in Glue's format, and leaves only the status.
	reply, _ := auth.AsAWSReply(err)
	failure := newStatusError(response.HTTPStatusCode(), reply.Code, reply.Message, sessionToken)
	if retry.IsTransientStatus(failure.status) || slices.Contains(glueTransientKinds, failure.kind) {
		return unavailable(ctx, failure)
	}
	return failure
}
