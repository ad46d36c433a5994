package store

import (
	"context"
	"sync/atomic"
)

// Counted is a Store that counts its successful writes and deletes.
type Counted struct {
	Store
	Written, WrittenBytes, Deleted atomic.Int64
}

// countWrite counts a write unless err says that it failed, and returns err.
func (c *Counted) countWrite(size int64, err error) error {
	if err == nil {
		c.Written.Add(1)
		c.WrittenBytes.Add(size)
	}
	return err
}

// Put implements Store.
func (c *Counted) Put(ctx context.Context, key string, data []byte) error {
	return c.countWrite(int64(len(data)), c.Store.Put(ctx, key, data))
}

// PutIfAbsent implements Store.
func (c *Counted) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return c.countWrite(int64(len(data)), c.Store.PutIfAbsent(ctx, key, data))
}

// Delete implements Store.
func (c *Counted) Delete(ctx context.Context, key string) error {
	err := c.Store.Delete(ctx, key)
	if err == nil {
		c.Deleted.Add(1)
	}
	return err
}

// Create implements Store.
func (c *Counted) Create(ctx context.Context, key string) (Upload, error) {
	upload, err := c.Store.Create(ctx, key)
	if err != nil {
		return nil, err
	}
	return &countedUpload{Upload: upload, store: c}, nil
}

type countedUpload struct {
	Upload
	store *Counted
	size  int64
}

func (u *countedUpload) Write(p []byte) (int, error) {
	n, err := u.Upload.Write(p)
	u.size += int64(n)
	return n, err
}

func (u *countedUpload) Commit() error { return u.store.countWrite(u.size, u.Upload.Commit()) }
