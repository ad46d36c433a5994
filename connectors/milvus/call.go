package milvus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

// callTimeout bounds a call with all its retries.
const callTimeout = 5 * time.Minute

var (
	// retryOutages is for calls that are safe to repeat. It rides out a restart of about twenty seconds.
	retryOutages = retry.Policy{
		FirstWait: 700 * time.Millisecond, MaxWait: 15 * time.Second, MaxAttempts: 6, Retryable: isOutage,
	}
	// noRetries is for the other calls.
	noRetries = retry.Policy{MaxAttempts: 1}
	// retryRateLimit is for every call, because a call that met the rate limit had no effect.
	retryRateLimit = retry.Policy{
		FirstWait: 30 * time.Millisecond, MaxWait: 3 * time.Second, MaxAttempts: 75, Retryable: isRateLimited,
	}
)

// rejection is a failure that Milvus states in its reply, as opposed to one of gRPC.
type rejection struct {
	reason      string
	rateLimited bool
}

func (r *rejection) Error() string { return r.reason }

func isRateLimited(err error) bool {
	r, ok := errors.AsType[*rejection](err)
	return ok && r.rateLimited
}

func isOutage(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.ResourceExhausted
}

// method is one of the service's methods, such as service.Insert.
type method[Request, Reply any] func(context.Context, Request, ...grpc.CallOption) (Reply, error)

// call makes a request with the login. The policy says what to do if the server cannot be reached.
func call[Request, Reply any](
	ctx context.Context, c *Client, policy retry.Policy, send method[Request, Reply], request Request,
) (Reply, error) {
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(ctx, c.headers), callTimeout)
	defer cancel()
	attempt := func() (Reply, error) {
		reply, err := send(ctx, request)
		if err != nil {
			return reply, err
		}
		return reply, c.rejectionIn(reply)
	}
	reply, err := retry.Get(ctx, policy, func() (Reply, error) { return retry.Get(ctx, retryRateLimit, attempt) })
	return reply, c.explain(err)
}

// rejectionIn returns nil for a reply that reports success. A reply either is a status or has one.
func (c *Client) rejectionIn(reply any) error {
	outcome, _ := reply.(*commonpb.Status)
	if holder, ok := reply.(interface{ GetStatus() *commonpb.Status }); ok {
		outcome = holder.GetStatus()
	}
	legacyCode := outcome.GetErrorCode() //nolint:staticcheck // older servers set only this one
	if outcome.GetCode() == 0 && legacyCode == commonpb.ErrorCode_Success {
		return nil
	}
	return &rejection{reason: c.quote(outcome.GetReason()), rateLimited: legacyCode == commonpb.ErrorCode_RateLimit}
}

// explain words a call's failure for the user, and marks it if it is transient.
func (c *Client) explain(err error) error {
	if isRateLimited(err) {
		return retry.Transient(err)
	}
	if _, rejected := errors.AsType[*rejection](err); rejected || err == nil {
		return err
	}
	failure, isStatus := status.FromError(err)
	if !isStatus {
		failure = status.FromContextError(err) // the context ended between two attempts
	}
	switch failure.Code() {
	case codes.Canceled:
		return context.Canceled
	case codes.Unauthenticated:
		return errors.New("the login was refused: check username and password, or token")
	case codes.DeadlineExceeded:
		return retry.Transient(errors.New("the server did not answer in time"))
	case codes.Unavailable:
		return retry.Transient(fmt.Errorf("%s; check that Milvus is up, and the endpoint's scheme, host and port",
			c.quote(failure.Message())))
	default:
		return errors.New(c.quote(fmt.Sprintf("%s: %s", failure.Code(), failure.Message())))
	}
}

// quote makes a server's message safe for an error.
func (c *Client) quote(message string) string {
	message = auth.Redact(message, c.secrets...)
	return fmt.Sprintf("%.500q", strings.ReplaceAll(message, `"`, "'"))
}
