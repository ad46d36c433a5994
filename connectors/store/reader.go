package store

import (
	"context"
	"io"
)

// ReaderAt returns an object as an io.ReaderAt whose requests ctx governs.
func ReaderAt(ctx context.Context, s Store, key string) io.ReaderAt {
	return readerAt(func(p []byte, offset int64) (int, error) { return s.ReadAt(ctx, key, p, offset) })
}

type readerAt func(p []byte, offset int64) (int, error)

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) { return r(p, offset) }
