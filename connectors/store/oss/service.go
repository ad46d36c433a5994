package oss

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	sdk "github.com/aliyun/aliyun-oss-go-sdk/oss"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// pageSize is the most that OSS allows. Its default is 100.
const pageSize = 1000

// service implements bucket.Service.
type service struct {
	session *bucket.Session[*sdk.Bucket]
}

// requestOptions adds what every request needs. Without x-oss-date, the SDK signs a time in a form that
// signature version 4 does not specify.
func requestOptions(ctx context.Context, options ...sdk.Option) []sdk.Option {
	now := time.Now().UTC().Format("20060102T150405Z")
	return append(options, sdk.WithContext(ctx), sdk.SetHeader(sdk.HttpHeaderOssDate, now))
}

// onObject refuses an empty key, with which the request would be about the bucket itself.
func (s *service) onObject(ctx context.Context, key string, request func(*sdk.Bucket) error) error {
	if key == "" {
		return &bucket.Reply{Message: "an object needs a name"}
	}
	return s.session.Do(ctx, request)
}

func (s *service) Head(ctx context.Context, key string) (object store.Object, err error) {
	err = s.onObject(ctx, key, func(b *sdk.Bucket) error {
		header, err := b.GetObjectDetailedMeta(key, requestOptions(ctx)...)
		if err == nil {
			object, err = bucket.ObjectFromHeader(header)
		}
		return err
	})
	return object, err
}

func (s *service) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	var options []sdk.Option
	if length >= 0 {
		// By default, OSS answers a range that passes the end with the whole object.
		options = []sdk.Option{sdk.Range(offset, offset+length-1), sdk.RangeBehavior("standard")}
	}
	var body io.ReadCloser
	var size int64
	err := s.onObject(ctx, key, func(b *sdk.Bucket) error {
		result, err := b.DoGetObject(&sdk.GetObjectRequest{ObjectKey: key}, requestOptions(ctx, options...))
		if err != nil {
			return err
		}
		header := result.Response.Headers
		body = result.Response.Body
		if length < 0 {
			body = bucket.CheckingCRC(body, header.Get(sdk.HTTPHeaderOssCRC64))
		}
		size, err = strconv.ParseInt(header.Get("Content-Length"), 10, 64)
		ignoredRange := offset > 0 && header.Get("Content-Range") == ""
		if err != nil || ignoredRange {
			size = -1
		}
		return nil
	})
	return body, size, err
}

func (s *service) List(ctx context.Context, prefix, delimiter, token string) (page bucket.Page, err error) {
	options := []sdk.Option{sdk.MaxKeys(pageSize)}
	if prefix != "" {
		options = append(options, sdk.Prefix(prefix))
	}
	if delimiter != "" {
		options = append(options, sdk.Delimiter(delimiter))
	}
	if token != "" {
		options = append(options, sdk.ContinuationToken(token))
	}
	// The SDK asks for URL-encoded keys and decodes them.
	var result sdk.ListObjectsResultV2
	if err := s.session.Do(ctx, func(b *sdk.Bucket) (err error) {
		result, err = b.ListObjectsV2(requestOptions(ctx, options...)...)
		return err
	}); err != nil {
		return page, err
	}
	for _, object := range result.Objects {
		page.Objects = append(page.Objects, store.Object{
			Key: object.Key, Size: object.Size, Modified: object.LastModified,
		})
	}
	for _, folder := range result.CommonPrefixes {
		page.Objects = append(page.Objects, store.Object{Key: folder})
	}
	if result.IsTruncated {
		page.Next = result.NextContinuationToken
		if page.Next == "" {
			return page, &bucket.Reply{Message: "the server cut a listing short and gave no way to continue"}
		}
	}
	return page, nil
}

func (s *service) Put(ctx context.Context, key string, data []byte, onlyIfAbsent bool) error {
	options := []sdk.Option{sdk.ContentMD5(bucket.ContentMD5(data))}
	if onlyIfAbsent {
		options = append(options, sdk.ForbidOverWrite(true))
	}
	return s.onObject(ctx, key, func(b *sdk.Bucket) error {
		// An empty reader would be sent in chunks, without a length.
		var body io.Reader
		if len(data) > 0 {
			body = bytes.NewReader(data)
		}
		return b.PutObject(key, body, requestOptions(ctx, options...)...)
	})
}

func (s *service) Delete(ctx context.Context, key string) error {
	return s.onObject(ctx, key, func(b *sdk.Bucket) error { return b.DeleteObject(key, requestOptions(ctx)...) })
}

func (s *service) StartUpload(ctx context.Context, key string) (id string, err error) {
	err = s.onObject(ctx, key, func(b *sdk.Bucket) error {
		result, err := b.InitiateMultipartUpload(key, requestOptions(ctx)...)
		id = result.UploadID
		return err
	})
	return id, err
}

func uploadRef(key, id string) sdk.InitiateMultipartUploadResult {
	return sdk.InitiateMultipartUploadResult{Key: key, UploadID: id}
}

func (s *service) PutPart(ctx context.Context, key, id string, number int, data []byte) (tag string, err error) {
	err = s.onObject(ctx, key, func(b *sdk.Bucket) error {
		var header http.Header
		options := requestOptions(ctx, sdk.GetResponseHeader(&header))
		part, err := b.UploadPart(uploadRef(key, id), bytes.NewReader(data), int64(len(data)), number, options...)
		if err != nil {
			return err
		}
		tag = part.ETag
		return bucket.CheckCRC(data, header.Get(sdk.HTTPHeaderOssCRC64))
	})
	return tag, err
}

func (s *service) CompleteUpload(ctx context.Context, key, id string, tags []string) error {
	parts := make([]sdk.UploadPart, len(tags))
	for i, tag := range tags {
		parts[i] = sdk.UploadPart{PartNumber: i + 1, ETag: tag}
	}
	return s.onObject(ctx, key, func(b *sdk.Bucket) error {
		result, err := b.CompleteMultipartUpload(uploadRef(key, id), parts, requestOptions(ctx)...)
		if err == nil && result.ETag == "" {
			err = errors.New("the server did not confirm the upload")
		}
		return err
	})
}

func (s *service) AbortUpload(ctx context.Context, key, id string) error {
	return s.onObject(ctx, key, func(b *sdk.Bucket) error {
		return b.AbortMultipartUpload(uploadRef(key, id), requestOptions(ctx)...)
	})
}

func (s *service) ListUploads(ctx context.Context, prefix string) (uploads []bucket.UnfinishedUpload, err error) {
	var options []sdk.Option
	if prefix != "" {
		options = append(options, sdk.Prefix(prefix))
	}
	err = s.session.Do(ctx, func(b *sdk.Bucket) error {
		result, err := b.ListMultipartUploads(requestOptions(ctx, options...)...)
		for _, u := range result.Uploads {
			uploads = append(uploads, bucket.UnfinishedUpload{Key: u.Key, ID: u.UploadID, Started: u.Initiated})
		}
		return err
	})
	return uploads, err
}
