// Package store is the contract of an object store. Every store is strongly consistent: a finished write or delete
// is seen by the next read or listing.
//
// A key is an object's slash-separated path below the store's root, and a folder is a prefix that ends in a slash.
// Start at Store. The packages local, s3, oss and cos implement it, the last three through package bucket, and
// storetest holds them all to one suite.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"lakefeed/internal/retry"
)

var (
	// ErrNotFound means that the object does not exist. A missing bucket is not this.
	ErrNotFound = errors.New("no such object")
	// ErrExists means that PutIfAbsent found other content under the key.
	ErrExists = errors.New("the object already exists")
	// ErrUnavailable marks a transient failure: no connection, a time-out,
	// throttling, a server error or a full disk, still there after a few retries.
	ErrUnavailable = retry.Transient(errors.New("the store is unavailable"))
)

// Object describes a stored object, or a folder in a shallow listing.
type Object struct {
	Key      string // a folder's ends in "/"
	Size     int64
	Modified time.Time
}

// Store holds objects under slash-separated keys, relative to its root. It is
// safe for concurrent use. A write is atomic and durable once it returns nil;
// one that returns an error may still have happened, or may yet.
type Store interface {
	// URL returns the address by which other engines know a key, such as
	// s3://bucket/prefix/key or file:///folder/key. The key is not escaped.
	URL(key string) string
	// Key is the inverse of URL and knows other engines' spellings (s3a://,
	// file:/folder, /folder). It reports false for an address outside the root.
	Key(url string) (string, bool)

	Stat(ctx context.Context, key string) (Object, error)
	Get(ctx context.Context, key string) ([]byte, error)
	// ReadAt fills p from offset. Like io.ReaderAt, it returns io.EOF with a
	// short count when the object ends first.
	ReadAt(ctx context.Context, key string, p []byte, offset int64) (int, error)
	// List yields every object whose key starts with prefix, in key order.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// ListShallow is List for one level. Keys that have a "/" after the prefix are yielded as their folder, once.
	ListShallow(ctx context.Context, prefix string) iter.Seq2[Object, error]

	Put(ctx context.Context, key string, data []byte) error
	// PutIfAbsent creates the object unless the key is taken. Finding exactly
	// this data there is success, since a retry can meet its own first attempt.
	PutIfAbsent(ctx context.Context, key string, data []byte) error
	// Create starts an object of any size, which stays invisible until Commit.
	// ctx governs the whole upload.
	Create(ctx context.Context, key string) (Upload, error)
	// Delete succeeds when the object is already gone.
	Delete(ctx context.Context, key string) error
	// AbortUploads ends those unfinished uploads below a folder for which choose returns true, whoever started them.
	// It may look at only the first thousand. The writer of an aborted upload gets ErrUnavailable.
	AbortUploads(ctx context.Context, folder string, choose func(key string, started time.Time) bool) error
}

// Upload is an object being written by one goroutine. Write copies its bytes
// and sends full parts in the background, blocking when too many are under way.
type Upload interface {
	io.Writer
	// Buffered returns the bytes of memory that the upload holds.
	Buffered() int64
	Commit() error
	// Abort discards the upload, even after ctx ended. After Commit it does nothing.
	Abort()
}
