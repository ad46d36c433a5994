// Package bucket makes a store.Store of a service that works like S3. It adds what S3, OSS and COS all need:
// a key prefix, retries, paging, a put-if-absent that recognises its own write, and multipart uploads.
//
// A vendor's package implements Service, one request a method, and passes it to New. Start at Service, then Bucket.
package bucket

import (
	"context"
	"io"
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
	ListUploads(ctx context.Context, prefix string) ([]UnfinishedUpload, error)
}

// UnfinishedUpload is a multipart upload that was neither completed nor aborted.
type UnfinishedUpload struct {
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
