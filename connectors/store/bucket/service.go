// Package bucket makes a store.Store of a service that works like S3. It adds
// what they all need: a prefix, retries, paging, put-if-absent that recognises
// its own write, and multipart uploads.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"lakefeed/connectors/store"
)

// Service is one bucket's API. Each call is one request, without retries. An
// error reply is a *Reply; any other error counts as a failed connection.
type Service interface {
	Head(ctx context.Context, key string) (store.Object, error)
	// Get returns the bytes from offset, and how many there are, or -1 if the
	// server does not say. A negative length asks for the whole object.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error)
	// List returns the page that token names, or the first for an empty one.
	List(ctx context.Context, prefix, delimiter, token string) (Page, error)
	Put(ctx context.Context, key string, data []byte, onlyIfAbsent bool) error
	Delete(ctx context.Context, key string) error

	StartUpload(ctx context.Context, key string) (id string, err error)
	// PutPart numbers parts from 1.
	PutPart(ctx context.Context, key, id string, number int, data []byte) (tag string, err error)
	CompleteUpload(ctx context.Context, key, id string, tags []string) error
	AbortUpload(ctx context.Context, key, id string) error
	// ListUploads returns the first page of unfinished uploads.
	ListUploads(ctx context.Context, prefix string) ([]Unfinished, error)
}

// Unfinished is a multipart upload that was neither completed nor aborted.
type Unfinished struct {
	Key, ID string
	// Started is zero if the server does not say.
	Started time.Time
}

// Page is part of a listing, with its folders among its objects in any order.
type Page struct {
	Objects []store.Object
	// Next is empty on the last page.
	Next string
}

// Reply is a refusal. It holds no secret.
type Reply struct {
	// Status is 0 for a request that could not be made, as for want of credentials.
	Status        int
	Code, Message string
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

// Is matches the store's own errors.
func (r *Reply) Is(target error) bool {
	switch target {
	case store.ErrNotFound:
		return r.Status == http.StatusNotFound && r.Code == "NoSuchKey"
	case store.ErrExists:
		return r.Status == http.StatusPreconditionFailed || r.Code == "FileAlreadyExists"
	}
	// The upload was aborted as abandoned, or lost in the server's restart. Writing the object again can succeed.
	return r.Code == "NoSuchUpload" && errors.Is(store.ErrUnavailable, target)
}

// mayPass reports whether the same request could succeed later.
func (r *Reply) mayPass() bool {
	switch r.Code {
	case "RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "BadDigest", "InvalidDigest", "IncompleteBody", "InternalError", "SlowDown":
		return true
	}
	return r.Status >= 500 && r.Status != http.StatusNotImplemented || r.Status == http.StatusTooManyRequests || r.Status == http.StatusRequestTimeout
}
