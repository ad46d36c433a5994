package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"lakefeed/connectors/store"
)

// unfinishedPrefix starts the name of a file that is still being written.
const unfinishedPrefix = ".lakefeed-unfinished-"

// upload is a hidden file that takes its real name once it is on disk.
type upload struct {
	ctx  context.Context
	file *os.File
	// path is the real name.
	path string
	// err is the first failed write.
	err error
}

// writeError marks a full disk as transient.
func writeError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
	}
	return err
}

func (f *folder) Create(ctx context.Context, key string) (store.Upload, error) {
	return f.create(ctx, key)
}

func (f *folder) create(ctx context.Context, key string) (*upload, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, writeError(err)
	}
	hidden := filepath.Join(filepath.Dir(path), unfinishedPrefix+rand.Text())
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return &upload{ctx: ctx, file: file, path: path}, writeError(err)
}

// makeFolder is os.MkdirAll that also syncs each new folder's parent, so that the folder survives a power cut.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (u *upload) Write(p []byte) (n int, err error) {
	if u.err == nil {
		n, u.err = u.file.Write(p)
	}
	return n, writeError(u.err)
}

func (u *upload) Buffered() int64 { return 0 }

func (u *upload) Commit() error { return u.finish(os.Rename) }

// publishFunc gives a hidden file its real name. It is os.Rename or os.Link.
type publishFunc func(hidden, path string) error

func (u *upload) finish(publish publishFunc) error {
	defer u.Abort()
	if err := errors.Join(u.err, u.ctx.Err()); err != nil {
		return writeError(err)
	}
	if err := u.file.Sync(); err != nil {
		return writeError(err)
	}
	err := publish(u.file.Name(), u.path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: its unfinished file was removed: %w", store.ErrUnavailable, err)
	}
	if err != nil {
		return writeError(err)
	}
	return writeError(syncFolder(filepath.Dir(u.path)))
}

func (u *upload) Abort() {
	_ = u.file.Close()
	_ = os.Remove(u.file.Name())
}

func (f *folder) Put(ctx context.Context, key string, data []byte) error {
	return f.put(ctx, key, data, os.Rename)
}

func (f *folder) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	// Unlike a rename, a link fails where the name is taken.
	err := f.put(ctx, key, data, os.Link)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if found, err := f.Get(ctx, key); err == nil && bytes.Equal(found, data) {
		return nil
	}
	return fmt.Errorf("write %s: %w", f.URL(key), store.ErrExists)
}

func (f *folder) put(ctx context.Context, key string, data []byte, publish publishFunc) error {
	u, err := f.create(ctx, key)
	if err != nil {
		return err
	}
	_, u.err = u.file.Write(data)
	return u.finish(publish)
}

// AbortUploads knows an upload only by its hidden name, and by the time of its last write.
func (f *folder) AbortUploads(
	ctx context.Context, below string, choose func(key string, started time.Time) bool,
) error {
	root, err := f.path(ctx, below+".")
	if err != nil {
		return err
	}
	abortIfChosen := func(path string, entry fs.DirEntry) error {
		info, err := entry.Info()
		key := filepath.ToSlash(strings.TrimPrefix(path, f.root))
		if err != nil || !choose(key, info.ModTime()) {
			return err
		}
		return os.Remove(path)
	}
	// The separator makes the walk enter a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), unfinishedPrefix) {
			err = abortIfChosen(path, entry)
		}
		if isMissing(err) {
			return nil // its writer has finished or aborted it
		}
		return err
	})
}
