package cos

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"time"

	sdk "github.com/tencentyun/cos-go-sdk-v5"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

const (
	crcHeader = "x-cos-hash-crc64ecma"
	// COS requires a content type of every new object.
	contentType = "application/octet-stream"
)

// service implements bucket.Service.
type service struct {
	session *bucket.Session[*sdk.Client]
}

func (s *service) do(ctx context.Context, request func(*sdk.Client) error) error {
	return s.session.Do(ctx, func(c *sdk.Client) error {
		err := request(c)
		// The SDK's list of attempts has no Unwrap.
		if attempts, ok := errors.AsType[*sdk.RetryError](err); ok && len(attempts.Errs) > 0 {
			return attempts.Errs[len(attempts.Errs)-1]
		}
		return err
	})
}

// onObject refuses a key like "..", with which the request would be about the bucket itself.
func (s *service) onObject(ctx context.Context, key string, request func(*sdk.Client) error) error {
	if path.Clean("/"+key) == "/" {
		return &bucket.Reply{Message: "an object needs a name"}
	}
	return s.do(ctx, request)
}

func (s *service) Head(ctx context.Context, key string) (object store.Object, err error) {
	err = s.onObject(ctx, key, func(c *sdk.Client) error {
		response, err := c.Object.Head(ctx, key, nil)
		if err == nil {
			object, err = bucket.ObjectFromHeader(response.Header)
		}
		return err
	})
	return object, err
}

func (s *service) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	options := &sdk.ObjectGetOptions{}
	if length >= 0 {
		options.Range = bucket.RangeHeader(offset, length)
	}
	var body io.ReadCloser
	var size int64
	err := s.onObject(ctx, key, func(c *sdk.Client) error {
		response, err := c.Object.Get(ctx, key, options)
		if err != nil {
			return err
		}
		body, size = response.Body, response.ContentLength
		if length < 0 {
			body = bucket.CheckingCRC(body, response.Header.Get(crcHeader))
		} else if offset > 0 && response.StatusCode != http.StatusPartialContent {
			size = -1 // the server ignored the range
		}
		return nil
	})
	return body, size, err
}

func (s *service) List(ctx context.Context, prefix, delimiter, token string) (page bucket.Page, err error) {
	// Keys come URL-encoded, because XML cannot carry every character.
	options := &sdk.BucketGetOptions{Prefix: prefix, Delimiter: delimiter, Marker: token, EncodingType: "url"}
	var result *sdk.BucketGetResult
	if err := s.do(ctx, func(c *sdk.Client) (err error) {
		result, _, err = c.Bucket.Get(ctx, options)
		return err
	}); err != nil {
		return page, err
	}
	if result.XMLName.Local == "" {
		// The SDK takes an empty reply for an empty listing.
		return page, errors.New("the server answered without a listing")
	}
	page, err = readPage(result)
	if err != nil {
		return page, &bucket.Reply{Message: "the server's listing is malformed: " + err.Error()}
	}
	return page, nil
}

// readPage decodes the keys, which the SDK leaves encoded.
func readPage(result *sdk.BucketGetResult) (page bucket.Page, err error) {
	decode := func(text string) string {
		if result.EncodingType != "url" {
			return text
		}
		text, malformed := url.QueryUnescape(text)
		err = cmp.Or(err, malformed)
		return text
	}
	for _, object := range result.Contents {
		modified, malformed := time.Parse(time.RFC3339, object.LastModified)
		err = cmp.Or(err, malformed)
		page.Objects = append(page.Objects, store.Object{
			Key: decode(object.Key), Size: object.Size, Modified: modified,
		})
	}
	for _, folder := range result.CommonPrefixes {
		page.Objects = append(page.Objects, store.Object{Key: decode(folder)})
	}
	if result.IsTruncated {
		page.Next = decode(result.NextMarker)
		if page.Next == "" {
			return page, errors.New("it is cut short, with no way to continue")
		}
	}
	return page, err
}

func (s *service) Put(ctx context.Context, key string, data []byte, onlyIfAbsent bool) error {
	header := &sdk.ObjectPutHeaderOptions{ContentType: contentType, ContentMD5: bucket.ContentMD5(data)}
	if onlyIfAbsent {
		header.XOptionHeader = &http.Header{"X-Cos-Forbid-Overwrite": {"true"}}
	}
	return s.onObject(ctx, key, func(c *sdk.Client) error {
		_, err := c.Object.Put(ctx, key, bytes.NewReader(data), &sdk.ObjectPutOptions{ObjectPutHeaderOptions: header})
		return err
	})
}

func (s *service) Delete(ctx context.Context, key string) error {
	return s.onObject(ctx, key, func(c *sdk.Client) error {
		_, err := c.Object.Delete(ctx, key)
		return err
	})
}

func (s *service) StartUpload(ctx context.Context, key string) (id string, err error) {
	header := &sdk.ObjectPutHeaderOptions{ContentType: contentType}
	options := &sdk.InitiateMultipartUploadOptions{ObjectPutHeaderOptions: header}
	err = s.onObject(ctx, key, func(c *sdk.Client) error {
		result, _, err := c.Object.InitiateMultipartUpload(ctx, key, options)
		if err == nil {
			id = result.UploadID
		}
		return err
	})
	return id, err
}

func (s *service) PutPart(ctx context.Context, key, id string, number int, data []byte) (tag string, err error) {
	err = s.onObject(ctx, key, func(c *sdk.Client) error {
		response, err := c.Object.UploadPart(ctx, key, id, number, bytes.NewReader(data), nil)
		if err != nil {
			return err
		}
		tag = response.Header.Get("ETag")
		return bucket.CheckCRC(data, response.Header.Get(crcHeader))
	})
	return tag, err
}

func (s *service) CompleteUpload(ctx context.Context, key, id string, tags []string) error {
	options := &sdk.CompleteMultipartUploadOptions{}
	for i, tag := range tags {
		options.Parts = append(options.Parts, sdk.Object{PartNumber: i + 1, ETag: tag})
	}
	return s.onObject(ctx, key, func(c *sdk.Client) error {
		_, response, err := c.Object.CompleteMultipartUpload(ctx, key, id, options)
		if err != nil && response != nil {
			// COS sends 200 before it joins the parts, and any failure after that. The SDK prints it as raw bytes.
			return errors.New("the server did not confirm the upload")
		}
		return err
	})
}

func (s *service) AbortUpload(ctx context.Context, key, id string) error {
	return s.onObject(ctx, key, func(c *sdk.Client) error {
		_, err := c.Object.AbortMultipartUpload(ctx, key, id)
		return err
	})
}

func (s *service) ListUploads(ctx context.Context, prefix string) (uploads []bucket.UnfinishedUpload, err error) {
	err = s.do(ctx, func(c *sdk.Client) error {
		result, _, err := c.Bucket.ListMultipartUploads(ctx, &sdk.ListMultipartUploadsOptions{Prefix: prefix})
		if err != nil {
			return err
		}
		for _, u := range result.Uploads {
			started, _ := time.Parse(time.RFC3339, u.Initiated) // an upload of unknown age is left alone
			uploads = append(uploads, bucket.UnfinishedUpload{Key: u.Key, ID: u.UploadID, Started: started})
		}
		return nil
	})
	return uploads, err
}
