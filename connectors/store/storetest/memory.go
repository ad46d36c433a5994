package storetest

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lakefeed/connectors/store"
)

// NewMemory returns an empty store that is quick enough for long simulations.
func NewMemory() store.Store {
	return &memory{objects: map[string]stored{}, uploads: map[*memoryUpload]time.Time{}}
}

type memory struct {
	lock    sync.Mutex
	objects map[string]stored
	// uploads holds when each unfinished upload started.
	uploads map[*memoryUpload]time.Time
}

type stored struct {
	store.Object
	data []byte
}

func (m *memory) URL(key string) string { return "memory://test/" + key }

func (m *memory) Key(url string) (string, bool) { return strings.CutPrefix(url, m.URL("")) }

func (m *memory) find(key string) (stored, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	object, found := m.objects[key]
	if !found {
		return object, fmt.Errorf("%s: %w", key, store.ErrNotFound)
	}
	return object, nil
}

func (m *memory) Stat(_ context.Context, key string) (store.Object, error) {
	object, err := m.find(key)
	return object.Object, err
}

func (m *memory) Get(_ context.Context, key string) ([]byte, error) {
	object, err := m.find(key)
	return bytes.Clone(object.data), err
}

func (m *memory) ReadAt(_ context.Context, key string, p []byte, offset int64) (int, error) {
	object, err := m.find(key)
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(object.data).ReadAt(p, offset)
}

func (m *memory) List(_ context.Context, prefix string) iter.Seq2[store.Object, error] {
	return m.list(prefix, false)
}

func (m *memory) ListShallow(_ context.Context, prefix string) iter.Seq2[store.Object, error] {
	return m.list(prefix, true)
}

func (m *memory) list(prefix string, shallow bool) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		found := map[string]store.Object{}
		m.lock.Lock()
		for key, object := range m.objects {
			rest, matches := strings.CutPrefix(key, prefix)
			if folder, _, below := strings.Cut(rest, "/"); matches && shallow && below {
				found[prefix+folder+"/"] = store.Object{Key: prefix + folder + "/"}
			} else if matches {
				found[key] = object.Object
			}
		}
		m.lock.Unlock()
		for _, key := range slices.Sorted(maps.Keys(found)) {
			if !yield(found[key], nil) {
				return
			}
		}
	}
}

func (m *memory) put(key string, data []byte, onlyIfAbsent bool) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	if old, taken := m.objects[key]; taken && onlyIfAbsent {
		if bytes.Equal(old.data, data) {
			return nil
		}
		return store.ErrExists
	}
	object := store.Object{Key: key, Size: int64(len(data)), Modified: time.Now()}
	m.objects[key] = stored{Object: object, data: bytes.Clone(data)}
	return nil
}

func (m *memory) Put(_ context.Context, key string, data []byte) error {
	return m.put(key, data, false)
}

func (m *memory) PutIfAbsent(_ context.Context, key string, data []byte) error {
	return m.put(key, data, true)
}

func (m *memory) Delete(_ context.Context, key string) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	delete(m.objects, key)
	return nil
}

func (m *memory) Create(ctx context.Context, key string) (store.Upload, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	u := &memoryUpload{to: m, key: key, ctx: ctx, cancel: cancel}
	m.lock.Lock()
	defer m.lock.Unlock()
	m.uploads[u] = time.Now()
	return u, nil
}

type memoryUpload struct {
	bytes.Buffer
	to     *memory
	key    string
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func (u *memoryUpload) Buffered() int64 { return int64(u.Cap()) }

func (u *memoryUpload) Abort() {
	u.cancel(nil)
	u.to.lock.Lock()
	defer u.to.lock.Unlock()
	delete(u.to.uploads, u)
}

func (u *memoryUpload) Commit() error {
	defer u.Abort()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	return u.to.put(u.key, u.Bytes(), false)
}

func (m *memory) AbortUploads(_ context.Context, folder string, choose func(string, time.Time) bool) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	for u, started := range m.uploads {
		if strings.HasPrefix(u.key, folder) && choose(u.key, started) {
			u.cancel(store.ErrUnavailable)
			delete(m.uploads, u)
		}
	}
	return nil
}
