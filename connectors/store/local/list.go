package local

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"lakefeed/connectors/store"
)

// visitor takes each item of a listing, and reports whether it wants more.
type visitor = func(store.Object, error) bool

func (f *folder) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield visitor) { f.walk(ctx, prefix, nil, yield) }
}

func (f *folder) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield visitor) {
		entries, err := f.entries(ctx, prefix)
		if err != nil {
			yield(store.Object{}, err)
			return
		}
		for _, e := range entries {
			// As in a bucket, a folder exists only while it holds an object.
			exists, err := f.holdsObject(ctx, e)
			if err != nil {
				yield(store.Object{Key: e.key}, err)
				return
			}
			if exists && !yield(e.object(), nil) {
				return
			}
		}
	}
}

// holdsObject reports whether an entry is a file, or a folder with a file somewhere below it.
func (f *folder) holdsObject(ctx context.Context, e entry) (found bool, err error) {
	if !e.info.IsDir() {
		return true, nil
	}
	f.walk(ctx, e.key, []fs.FileInfo{e.info}, func(_ store.Object, walkErr error) bool {
		found = walkErr == nil
		err = walkErr
		return false
	})
	return found, err
}

// walk visits the files whose keys start with prefix, and reports whether the visitor wants more.
// It follows links, except those that lead back to one of the ancestors.
func (f *folder) walk(ctx context.Context, prefix string, ancestors []fs.FileInfo, visit visitor) bool {
	entries, err := f.entries(ctx, prefix)
	if err != nil {
		visit(store.Object{}, err)
		return false
	}
	for _, e := range entries {
		more := true
		if !e.info.IsDir() {
			more = visit(e.object(), nil)
		} else if !slices.ContainsFunc(ancestors, e.isSameFile) {
			more = f.walk(ctx, e.key, append(ancestors, e.info), visit)
		}
		if !more {
			return false
		}
	}
	return true
}

// entry is a file, or a folder whose key ends in a slash.
type entry struct {
	key  string
	info fs.FileInfo
}

func (e entry) isSameFile(other fs.FileInfo) bool { return os.SameFile(e.info, other) }

func (e entry) object() store.Object {
	if e.info.IsDir() {
		return store.Object{Key: e.key}
	}
	return store.Object{Key: e.key, Size: e.info.Size(), Modified: e.info.ModTime()}
}

// entries reads the folder that prefix ends in, and returns the entries whose keys start with prefix, in key order.
func (f *folder) entries(ctx context.Context, prefix string) ([]entry, error) {
	parent := prefix[:strings.LastIndexByte(prefix, '/')+1]
	path, err := f.path(ctx, parent+".")
	if err != nil {
		return nil, err
	}
	names, err := os.ReadDir(path)
	if err != nil && !isMissing(err) {
		return nil, err
	}
	var entries []entry
	for _, name := range names {
		key := parent + name.Name()
		if !strings.HasPrefix(key, prefix) || strings.HasPrefix(name.Name(), unfinishedPrefix) {
			continue
		}
		info, err := os.Stat(f.root + key)
		if isMissing(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			key += "/"
		}
		entries = append(entries, entry{key, info})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return entries, nil
}
