package bucket

import (
	"errors"
	"fmt"
	"net/http"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

// noSuchUpload is the code for a multipart upload that was completed, aborted as abandoned, or lost in a restart.
const noSuchUpload = "NoSuchUpload"

// Reply is a server's error reply. It holds no secret.
type Reply struct {
	// Status is 0 for a permanent failure that has no HTTP status, such as missing credentials or a malformed answer.
	Status        int
	Code, Message string
}

// replyOf returns the Reply in err, or the zero Reply if there is none.
func replyOf(err error) Reply {
	if reply, ok := errors.AsType[*Reply](err); ok {
		return *reply
	}
	return Reply{}
}

func (r *Reply) Error() string {
	text := r.Message
	if r.Status != 0 {
		text = fmt.Sprintf("%d %s", r.Status, r.Code)
		if r.Message != "" && r.Message != r.Code {
			text += ": " + r.Message
		}
	}
	if remedy := r.remedy(); remedy != "" {
		text += "; " + remedy
	}
	return text
}

func (r *Reply) remedy() string {
	switch {
	case r.Code == "NoSuchBucket":
		return "create the bucket, or correct its name"
	case r.Code == "InvalidAccessKeyId" || r.Code == "SignatureDoesNotMatch":
		return "check the credentials"
	case r.Code == "RequestTimeTooSkewed":
		return "set this machine's clock"
	case r.Status == http.StatusForbidden:
		return "check the credentials, and that they may list, read, write and delete there"
	case r.Status == http.StatusMovedPermanently || r.Code == "AuthorizationHeaderMalformed":
		return "set the bucket's own region or endpoint"
	}
	return ""
}

// Unwrap returns the store contract's error for this reply, if there is one.
func (r *Reply) Unwrap() error {
	switch {
	case r.Status == http.StatusNotFound && r.Code == "NoSuchKey":
		return store.ErrNotFound
	case r.Status == http.StatusPreconditionFailed || r.Code == "FileAlreadyExists":
		return store.ErrExists
	case r.Code == noSuchUpload:
		// The same request cannot succeed, but writing the whole object again can.
		return store.ErrUnavailable
	}
	return nil
}

// isRetryable reports whether the same request could succeed later.
func (r *Reply) isRetryable() bool {
	switch r.Code {
	case "RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "InternalError", "SlowDown",
		"BadDigest", "InvalidDigest", "IncompleteBody":
		return true
	}
	return retry.IsTransientStatus(r.Status)
}
