package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	"lakefeed/connectors/store"
)

// wholeObjectBytes sets the time allowed for reading an object of unknown size.
const wholeObjectBytes = 16 << 20

// Bucket is the objects under one prefix of a bucket.
type Bucket struct {
	service Service
	// roots are the root's URL under each scheme that engines use for it. URL writes the first.
	roots []string
	// prefix is empty, or ends in a slash.
	prefix string
}

// New returns the store at <scheme>://name/prefix. The first scheme is the one that URL writes.
func New(service Service, schemes []string, name, prefix string) *Bucket {
	b := &Bucket{service: service}
	if folder := strings.Trim(prefix, "/"); folder != "" {
		b.prefix = folder + "/"
	}
	for _, scheme := range schemes {
		b.roots = append(b.roots, scheme+"://"+name+"/"+b.prefix)
	}
	return b
}

// URL implements store.Store.
func (b *Bucket) URL(key string) string { return b.roots[0] + key }

// Key implements store.Store.
func (b *Bucket) Key(url string) (string, bool) {
	for _, root := range b.roots {
		if key, inside := strings.CutPrefix(url, root); inside {
			return key, true
		}
	}
	return "", false
}

// Stat implements store.Store.
func (b *Bucket) Stat(ctx context.Context, key string) (store.Object, error) {
	object, err := b.head(ctx, key)
	if replyOf(err).Status == 0 {
		return object, err
	}
	// The server has refused the HEAD. That reply has no body, so only a read can tell a missing key from a missing
	// bucket.
	if _, err := b.ReadAt(ctx, key, make([]byte, 1), 0); err != nil && !errors.Is(err, io.EOF) {
		return object, err
	}
	// The object was created between the two requests.
	return b.head(ctx, key)
}

func (b *Bucket) head(ctx context.Context, key string) (object store.Object, err error) {
	err = b.request(ctx, "read", key, 0, func(ctx context.Context) (err error) {
		object, err = b.service.Head(ctx, b.prefix+key)
		return err
	})
	object.Key = key
	return object, err
}

// Get implements store.Store.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	var content bytes.Buffer
	err := b.request(ctx, "read", key, wholeObjectBytes, func(ctx context.Context) error {
		body, size, err := b.service.Get(ctx, b.prefix+key, 0, -1)
		if err != nil {
			return err
		}
		defer body.Close()
		content.Reset()
		content.Grow(int(min(size, wholeObjectBytes)) + bytes.MinRead)
		_, err = content.ReadFrom(body)
		return err
	})
	return content.Bytes(), err
}

// ReadAt implements store.Store.
func (b *Bucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	err = b.request(ctx, "read", key, len(p), func(ctx context.Context) error {
		body, size, err := b.service.Get(ctx, b.prefix+key, offset, int64(len(p)))
		if replyOf(err).Status == http.StatusRequestedRangeNotSatisfiable {
			n = 0
			return nil
		}
		if err != nil {
			return err
		}
		defer body.Close()
		if size < 0 || size > int64(len(p)) {
			return &Reply{Message: "the server does not answer range requests with that range"}
		}
		n, err = io.ReadFull(body, p[:size])
		return err
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// List implements store.Store.
func (b *Bucket) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return b.list(ctx, prefix, "")
}

// ListShallow implements store.Store.
func (b *Bucket) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return b.list(ctx, prefix, "/")
}

func (b *Bucket) list(ctx context.Context, prefix, delimiter string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		var token, lastFolder string
		for {
			page, err := b.listPage(ctx, prefix, delimiter, token)
			if err != nil {
				yield(store.Object{}, err)
				return
			}
			for _, object := range page.Objects {
				if isFolder := object.Key == "" || strings.HasSuffix(object.Key, "/"); isFolder {
					// Web consoles mark a folder with an empty object, and a folder can span two pages.
					if delimiter == "" || object.Key == prefix || object.Key == lastFolder {
						continue
					}
					lastFolder = object.Key
				}
				if !yield(object, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			token = page.Next
		}
	}
}

// listPage returns a page in key order, with its keys relative to the root.
func (b *Bucket) listPage(ctx context.Context, prefix, delimiter, token string) (page Page, err error) {
	err = b.request(ctx, "list", prefix, 0, func(ctx context.Context) (err error) {
		page, err = b.service.List(ctx, b.prefix+prefix, delimiter, token)
		return err
	})
	slices.SortFunc(page.Objects, func(x, y store.Object) int { return strings.Compare(x.Key, y.Key) })
	for i, object := range page.Objects {
		page.Objects[i].Key = strings.TrimPrefix(object.Key, b.prefix)
	}
	return page, err
}

// Put implements store.Store.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.put(ctx, key, data, false)
}

// PutIfAbsent implements store.Store.
func (b *Bucket) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	err := b.put(ctx, key, data, true)
	if !errors.Is(err, store.ErrExists) {
		return err
	}
	// The object may be from an earlier attempt of this call, whose reply was lost.
	found, readErr := b.Get(ctx, key)
	switch {
	case readErr != nil && !errors.Is(readErr, store.ErrNotFound):
		return readErr
	case readErr == nil && bytes.Equal(found, data):
		return nil
	}
	return err
}

func (b *Bucket) put(ctx context.Context, key string, data []byte, onlyIfAbsent bool) error {
	return b.request(ctx, "write", key, len(data), func(ctx context.Context) error {
		return b.service.Put(ctx, b.prefix+key, data, onlyIfAbsent)
	})
}

// Delete implements store.Store.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	err := b.request(ctx, "delete", key, 0, func(ctx context.Context) error {
		return b.service.Delete(ctx, b.prefix+key)
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
