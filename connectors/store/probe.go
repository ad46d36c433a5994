package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
)

// ProveExclusive shows, with an object in folder that it then deletes, that the
// store can be written and that PutIfAbsent refuses an overwrite. Some servers
// and some versioned buckets accept the condition and ignore it.
func ProveExclusive(ctx context.Context, s Store, folder string) error {
	key := folder + "/probe-" + rand.Text()
	if err := s.PutIfAbsent(ctx, key, []byte("first")); err != nil {
		return err
	}
	err := s.PutIfAbsent(ctx, key, []byte("second"))
	if err == nil {
		err = fmt.Errorf("%s let a put-if-absent overwrite an object, so two writers could lose each other's commits; "+
			"use a server with conditional writes, and on OSS or COS a bucket that has never had versioning", s.URL(""))
	} else if errors.Is(err, ErrExists) {
		err = nil
	}
	if deleted := s.Delete(context.WithoutCancel(ctx), key); err == nil {
		err = deleted
	}
	return err
}
