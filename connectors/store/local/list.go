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

func (f *folder) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) { f.walk(ctx, prefix, false, nil, yield) }
}

func (f *folder) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) { f.walk(ctx, prefix, true, nil, yield) }
}

// walk reports whether yield wants more. It follows links, but not back to a folder above.
func (f *folder) walk(ctx context.Context, prefix string, shallow bool, above []fs.FileInfo, yield func(store.Object, error) bool) bool {
	entries, err := f.entries(ctx, prefix)
	if err != nil {
		yield(store.Object{}, err)
		return false
	}
	for _, e := range entries {
		more := true
		switch {
		case !e.info.IsDir():
			more = yield(store.Object{Key: e.key, Size: e.info.Size(), Modified: e.info.ModTime()}, nil)
		case slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, e.info) }):
		case !shallow:
			more = f.walk(ctx, e.key, false, append(above, e.info), yield)
		default:
			// As in a bucket, a folder exists only while it holds an object.
			f.walk(ctx, e.key, false, append(above, e.info), func(_ store.Object, err error) bool {
				more = yield(store.Object{Key: e.key}, err) && err == nil
				return false
			})
		}
		if !more {
			return false
		}
	}
	return true
}

type entry struct {
	key  string
	info fs.FileInfo
}

// entries returns, in key order, what starts with prefix in the folder that it names.
func (f *folder) entries(ctx context.Context, prefix string) ([]entry, error) {
	parent := prefix[:strings.LastIndexByte(prefix, '/')+1]
	path, err := f.path(ctx, parent+".")
	if err != nil {
		return nil, err
	}
	names, err := os.ReadDir(path)
	if err != nil && !missing(err) {
		return nil, err
	}
	var entries []entry
	for _, name := range names {
		key := parent + name.Name()
		if !strings.HasPrefix(key, prefix) || strings.HasPrefix(name.Name(), unfinishedPrefix) {
			continue
		}
		info, err := os.Stat(f.root + key)
		if missing(err) {
			continue
		} else if err != nil {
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
