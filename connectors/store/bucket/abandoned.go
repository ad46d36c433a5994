package bucket

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
)

// AbortUploads implements store.Store.
func (b *Bucket) AbortUploads(ctx context.Context, folder string, choose func(key string, started time.Time) bool) error {
	var uploads []Unfinished
	err := b.request(ctx, "list the uploads of", folder, 0, func(ctx context.Context) (err error) {
		uploads, err = b.service.ListUploads(ctx, b.prefix+folder)
		return err
	})
	// This listing takes a permission of its own. Without it, the uploads are left to the bucket's lifecycle rule.
	if reply, ok := errors.AsType[*Reply](err); ok && (reply.Code == "AccessDenied" || reply.Status == http.StatusNotImplemented) {
		return nil
	} else if err != nil {
		return err
	}
	for _, u := range uploads {
		key := strings.TrimPrefix(u.Key, b.prefix)
		if u.Started.IsZero() || !choose(key, u.Started) {
			continue
		}
		err := b.request(ctx, "abort", key, 0, func(ctx context.Context) error { return b.service.AbortUpload(ctx, u.Key, u.ID) })
		if reply, ok := errors.AsType[*Reply](err); err != nil && (!ok || reply.Code != "NoSuchUpload") {
			return err
		}
	}
	return nil
}
