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
	overwriteErr := s.PutIfAbsent(ctx, key, []byte("second"))
	deleteErr := s.Delete(context.WithoutCancel(ctx), key)
	switch {
	case errors.Is(overwriteErr, ErrExists):
		return deleteErr
	case overwriteErr != nil:
		return overwriteErr
	default:
		return fmt.Errorf("%s let a put-if-absent overwrite an object, "+
			"so two writers could lose each other's commits; use a server with conditional writes, "+
			"and on OSS or COS a bucket that has never had versioning", s.URL(""))
	}
}
