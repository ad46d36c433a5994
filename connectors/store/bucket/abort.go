package bucket

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// AbortUploads implements store.Store.
func (b *Bucket) AbortUploads(
	ctx context.Context, folder string, choose func(key string, started time.Time) bool,
) error {
	var uploads []UnfinishedUpload
	err := b.request(ctx, "list the uploads of", folder, 0, func(ctx context.Context) (err error) {
		uploads, err = b.service.ListUploads(ctx, b.prefix+folder)
		return err
	})
	// This listing takes a permission of its own. Without it, the uploads are left to the bucket's lifecycle rule.
	if reply := replyOf(err); reply.Code == "AccessDenied" || reply.Status == http.StatusNotImplemented {
		return nil
	}
	if err != nil {
		return err
	}
	for _, u := range uploads {
		key := strings.TrimPrefix(u.Key, b.prefix)
		if u.Started.IsZero() || !choose(key, u.Started) {
			continue
		}
		if err := b.abortUpload(ctx, key, u.ID); err != nil && replyOf(err).Code != noSuchUpload {
			return err
		}
	}
	return nil
}

func (b *Bucket) abortUpload(ctx context.Context, key, id string) error {
	return b.request(ctx, "abort", key, 0, func(ctx context.Context) error {
		return b.service.AbortUpload(ctx, b.prefix+key, id)
	})
}
