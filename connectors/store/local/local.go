// Package local is the store on a folder.
//
// An object is written to a hidden file, synced, and then given its name, so no reader sees a part of it.
// Start at Open. write.go has the writes, and list.go the listings.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"lakefeed/connectors/store"
)

// folder implements store.Store. Its root is absolute and ends in a slash.
type folder struct{ root string }

// Open returns the store at a folder, which the first write creates.
func Open(root string) (store.Store, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, not a folder", root)
	}
	return &folder{strings.TrimSuffix(filepath.ToSlash(root), "/") + "/"}, nil
}

func (f *folder) URL(key string) string { return "file://" + f.root + key }

func (f *folder) Key(url string) (string, bool) {
	key, inside := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(url, "file://"), "file:"), f.root)
	return key, inside && (key == "" || filepath.IsLocal(key))
}

// path refuses a key that would lead out of the root.
func (f *folder) path(ctx context.Context, key string) (string, error) {
	if !filepath.IsLocal(key) {
		return "", fmt.Errorf("%q is not a path inside %s", key, f.root)
	}
	return filepath.FromSlash(f.root + key), ctx.Err()
}

// isMissing also covers a key that names a folder, or leads through a file. In a bucket, neither is an object.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func readError(err error) error {
	if isMissing(err) {
		return fmt.Errorf("%w: %w", store.ErrNotFound, err)
	}
	return err
}

func (f *folder) Stat(ctx context.Context, key string) (store.Object, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return store.Object{}, readError(err)
	}
	if info.IsDir() {
		return store.Object{}, fmt.Errorf("%w: %s is a folder", store.ErrNotFound, path)
	}
	return store.Object{Key: key, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (f *folder) Get(ctx context.Context, key string) ([]byte, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	return content, readError(err)
}

func (f *folder) ReadAt(ctx context.Context, key string, p []byte, offset int64) (int, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, readError(err)
	}
	defer func() { _ = file.Close() }()
	n, err := file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, readError(err)
}

func (f *folder) Delete(ctx context.Context, key string) error {
	path, err := f.path(ctx, key)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !isMissing(err) {
		return err
	}
	return nil
}
