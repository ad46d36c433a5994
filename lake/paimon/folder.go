package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake/datafile"
)

const (
	schemaPrefix   = "schema/schema-"
	snapshotPrefix = "snapshot/snapshot-"
	manifestFolder = "manifest/"
	// fileNameMarker is in the name of every file that lakefeed adds to a table.
	fileNameMarker      = "-lakefeed-"
	maxParallelRequests = 8
)

// folder is a table's folder in the store. Its methods take paths relative to root, and are safe for
// concurrent use.
type folder struct {
	store store.Store
	root  string
	// schemas caches each *schema that has been read, by its ID.
	schemas sync.Map
	// maxMeanRowBytes is the highest mean size of the rows in a batch that this process has written.
	maxMeanRowBytes atomic.Int64
}

func numberedPath(prefix string, id int64) string { return prefix + strconv.FormatInt(id, 10) }

// newName returns a unique name for a file of this kind, such as "manifest".
func newName(kind string) string { return kind + fileNameMarker + uuid.NewString() }

func (f *folder) get(ctx context.Context, path string) ([]byte, error) {
	return f.store.Get(ctx, f.root+path)
}

func (f *folder) put(ctx context.Context, path string, content []byte) error {
	return f.store.Put(ctx, f.root+path, content)
}

func (f *folder) getJSON(ctx context.Context, path string, into any) error {
	content, err := f.get(ctx, path)
	if err != nil {
		return err
	}
	return f.decodeError(path, json.Unmarshal(content, into))
}

// decodeError adds the file's URL to an error from decoding it. It returns nil if cause is nil.
func (f *folder) decodeError(path string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s cannot be read: %w", f.store.URL(f.root+path), cause)
}

func (f *folder) exists(ctx context.Context, path string) (bool, error) {
	_, err := f.store.Stat(ctx, f.root+path)
	return err == nil, ignoreNotFound(err)
}

// ignoreNotFound returns nil if err is store.ErrNotFound, and otherwise err.
func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

func (f *folder) list(ctx context.Context, prefix string) ([]string, error) {
	var paths []string
	for object, err := range f.store.List(ctx, f.root+prefix) {
		if err != nil {
			return nil, err
		}
		paths = append(paths, strings.TrimPrefix(object.Key, f.root))
	}
	return paths, nil
}

// listIDs lists the files that numberedPath names with this prefix, and returns their IDs in order.
func (f *folder) listIDs(ctx context.Context, prefix string) ([]int64, error) {
	paths, err := f.list(ctx, prefix)
	var ids []int64
	for _, path := range paths {
		if id, err := strconv.ParseUint(path[len(prefix):], 10, 62); err == nil {
			ids = append(ids, int64(id))
		}
	}
	slices.Sort(ids)
	return ids, err
}

// inParallel calls do for 0 to count-1, with a few requests at a time.
func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(maxParallelRequests)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// remove deletes files, and reports a failure.
func (f *folder) remove(ctx context.Context, paths []string) error {
	return inParallel(len(paths), func(i int) error { return f.store.Delete(ctx, f.root+paths[i]) })
}

// removeUnlisted deletes files that no snapshot lists. Unlike remove, it gives up quietly after a few seconds.
func (f *folder) removeUnlisted(paths []string) {
	keys := make([]string, len(paths))
	for i, path := range paths {
		keys[i] = f.root + path
	}
	datafile.DeleteUnlisted(f.store, keys)
}
