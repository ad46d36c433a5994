package storetest

import (
	"context"
	"iter"

	"lakefeed/connectors/store"
)

// Hook stands between a caller and a store. op is the method's name, or "Commit" for the end of an upload.
// call makes the real request. The hook may skip it, and may return any error.
type Hook func(op, key string, call func() error) error

// Intercept returns s with every request passing through the hook.
func Intercept(s store.Store, hook Hook) store.Store { return &intercepted{s, hook} }

type intercepted struct {
	store.Store
	hook Hook
}

func (s *intercepted) Stat(ctx context.Context, key string) (object store.Object, err error) {
	err = s.hook("Stat", key, func() (err error) {
		object, err = s.Store.Stat(ctx, key)
		return err
	})
	return object, err
}

func (s *intercepted) Get(ctx context.Context, key string) (content []byte, err error) {
	err = s.hook("Get", key, func() (err error) {
		content, err = s.Store.Get(ctx, key)
		return err
	})
	return content, err
}

func (s *intercepted) ReadAt(ctx context.Context, key string, p []byte, offset int64) (n int, err error) {
	err = s.hook("ReadAt", key, func() (err error) {
		n, err = s.Store.ReadAt(ctx, key, p, offset)
		return err
	})
	return n, err
}

func (s *intercepted) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return s.list("List", prefix, s.Store.List(ctx, prefix))
}

func (s *intercepted) ListShallow(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return s.list("ListShallow", prefix, s.Store.ListShallow(ctx, prefix))
}

func (s *intercepted) list(op, prefix string, listing iter.Seq2[store.Object, error]) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		var objects []store.Object
		err := s.hook(op, prefix, func() (err error) {
			objects, err = collect(listing)
			return err
		})
		if err != nil {
			yield(store.Object{}, err)
			return
		}
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func collect(listing iter.Seq2[store.Object, error]) (objects []store.Object, err error) {
	for object, err := range listing {
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func (s *intercepted) Put(ctx context.Context, key string, data []byte) error {
	return s.hook("Put", key, func() error { return s.Store.Put(ctx, key, data) })
}

func (s *intercepted) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return s.hook("PutIfAbsent", key, func() error { return s.Store.PutIfAbsent(ctx, key, data) })
}

func (s *intercepted) Delete(ctx context.Context, key string) error {
	return s.hook("Delete", key, func() error { return s.Store.Delete(ctx, key) })
}

func (s *intercepted) Create(ctx context.Context, key string) (store.Upload, error) {
	upload := &interceptedUpload{key: key, hook: s.hook}
	err := s.hook("Create", key, func() (err error) {
		upload.Upload, err = s.Store.Create(ctx, key)
		return err
	})
	return upload, err
}

type interceptedUpload struct {
	store.Upload
	key  string
	hook Hook
}

func (u *interceptedUpload) Commit() error { return u.hook("Commit", u.key, u.Upload.Commit) }
