package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"lakefeed/batch"
	"lakefeed/configs"
	"lakefeed/connectors/store"
)

// storeTypes are the datasources that hold objects.
var storeTypes = []string{"local", "s3", "oss", "cos"}

// jobOptions gives a job the configured stores and no others, whatever its script says.
func (s *Server) jobOptions() batch.Options {
	given := *s.options.Jobs
	datasources := maps.Clone(s.options.Report().Datasources)
	maps.DeleteFunc(datasources, func(_ string, d configs.Datasource) bool {
		return !slices.Contains(storeTypes, d.Type)
	})
	options := given
	options.Datasources = datasources
	options.OpenStore = func(ctx context.Context, wanted configs.Datasource) (store.Store, error) {
		for _, name := range slices.Sorted(maps.Keys(datasources)) {
			if d := datasources[name]; within(wanted, d) {
				return confine(ctx, wanted, d, given.OpenStore)
			}
		}
		return nil, errors.New("it is outside the configured datasources")
	}
	return options
}

// within reports whether wanted is the datasource d, or a folder of d.
func within(wanted, d configs.Datasource) bool {
	below, inside := strings.CutPrefix(wanted.Root+"/", strings.TrimSuffix(d.Root, "/")+"/")
	wanted.Root = d.Root
	return inside && !hasDotDot(below) && reflect.DeepEqual(wanted, d)
}

// hasDotDot reports whether a key has a ".." step. That is dangerous in buckets too, since some servers and proxies
// resolve it.
func hasDotDot(key string) bool {
	return slices.Contains(strings.FieldsFunc(key, func(r rune) bool { return r == '/' || r == '\\' }), "..")
}

// confinedStore is a store whose keys cannot lead out of a datasource.
type confinedStore struct {
	inner store.Store
	// folder and root are set for a local store. Keys start at folder, and must resolve to a path below root.
	folder, root string
}

type storeOpener func(context.Context, configs.Datasource) (store.Store, error)

// confine opens wanted as a store that cannot reach outside the datasource allowed.
func confine(ctx context.Context, wanted, allowed configs.Datasource, open storeOpener) (_ store.Store, err error) {
	c := &confinedStore{}
	if allowed.Type == "local" {
		c.folder = wanted.Root
		c.root, err = resolveLinks(allowed.Root)
		if err != nil {
			return nil, err
		}
	}
	c.inner, err = open(ctx, wanted)
	return c, err
}

// resolveLinks returns where a path leads, which need not exist yet.
func resolveLinks(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		resolved, err = resolveLinks(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

func (c *confinedStore) check(key string) error {
	outside := hasDotDot(key)
	if c.root != "" && !outside {
		path, err := resolveLinks(filepath.Join(c.folder, key))
		if err != nil {
			return err
		}
		below, err := filepath.Rel(c.root, path)
		outside = err != nil || !filepath.IsLocal(below)
	}
	if outside {
		return fmt.Errorf("%q leads outside its datasource", key)
	}
	return nil
}

// list filters a listing, leaving out the objects that a symbolic link brings in from outside.
func (c *confinedStore) list(prefix string, objects iter.Seq2[store.Object, error]) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		if err := c.check(prefix[:strings.LastIndexByte(prefix, '/')+1]); err != nil {
			yield(store.Object{}, err)
			return
		}
		for object, err := range objects {
			if err == nil && c.check(object.Key) != nil {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

func (c *confinedStore) URL(key string) string         { return c.inner.URL(key) }
func (c *confinedStore) Key(url string) (string, bool) { return c.inner.Key(url) }

func (c *confinedStore) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return c.list(prefix, c.inner.List(ctx, prefix))
}

func (c *confinedStore) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return c.list(prefix, c.inner.ListShallow(ctx, prefix))
}

func (c *confinedStore) Stat(ctx context.Context, key string) (store.Object, error) {
	if err := c.check(key); err != nil {
		return store.Object{}, err
	}
	return c.inner.Stat(ctx, key)
}

func (c *confinedStore) Get(ctx context.Context, key string) ([]byte, error) {
	if err := c.check(key); err != nil {
		return nil, err
	}
	return c.inner.Get(ctx, key)
}

func (c *confinedStore) ReadAt(ctx context.Context, key string, p []byte, offset int64) (int, error) {
	if err := c.check(key); err != nil {
		return 0, err
	}
	return c.inner.ReadAt(ctx, key, p, offset)
}

func (c *confinedStore) Put(ctx context.Context, key string, data []byte) error {
	if err := c.check(key); err != nil {
		return err
	}
	return c.inner.Put(ctx, key, data)
}

func (c *confinedStore) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	if err := c.check(key); err != nil {
		return err
	}
	return c.inner.PutIfAbsent(ctx, key, data)
}

func (c *confinedStore) Create(ctx context.Context, key string) (store.Upload, error) {
	if err := c.check(key); err != nil {
		return nil, err
	}
	return c.inner.Create(ctx, key)
}

func (c *confinedStore) Delete(ctx context.Context, key string) error {
	if err := c.check(key); err != nil {
		return err
	}
	return c.inner.Delete(ctx, key)
}

func (c *confinedStore) AbortUploads(ctx context.Context, folder string, choose func(string, time.Time) bool) error {
	if err := c.check(folder); err != nil {
		return err
	}
	return c.inner.AbortUploads(ctx, folder, func(key string, started time.Time) bool {
		return c.check(key) == nil && choose(key, started)
	})
}
