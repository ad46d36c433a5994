package datafile

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
)

// deleteTimeout bounds the deletion of files that no commit lists.
const deleteTimeout = 5 * time.Second

// Unpublished remembers the objects that a writer has stored for its next commit. An object is added before it is
// stored, since a request that fails may still take effect. The zero value is empty, and any goroutine may use it.
type Unpublished struct {
	lock    sync.Mutex
	objects []object
}

type object struct {
	store store.Store
	key   string
}

// Add remembers objects that are about to be stored.
func (u *Unpublished) Add(s store.Store, keys ...string) {
	u.lock.Lock()
	defer u.lock.Unlock()
	for _, key := range keys {
		u.objects = append(u.objects, object{s, key})
	}
}

// Delete deletes the objects as DeleteUnlisted does, and forgets them. It must not be called while a commit
// that refers to them may have landed, or may yet land.
func (u *Unpublished) Delete() {
	u.lock.Lock()
	objects := u.objects
	u.objects = nil
	u.lock.Unlock()
	deleteObjects(objects)
}

// DeleteUnlisted deletes files that no commit lists. One that stays behind only wastes space until maintenance
// removes it as an orphan, so this gives up after a few seconds and reports no error. It takes no context,
// because it often cleans up after the caller's context has ended.
func DeleteUnlisted(s store.Store, keys []string) {
	var unlisted Unpublished
	unlisted.Add(s, keys...)
	unlisted.Delete()
}

func deleteObjects(objects []object) {
	if len(objects) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	var deletes errgroup.Group
	deletes.SetLimit(requestsAtOnce)
	for _, o := range objects {
		deletes.Go(func() error { return o.store.Delete(ctx, o.key) })
	}
	_ = deletes.Wait()
}
