package s3

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/bucket"
)

// service implements bucket.Service.
type service struct {
	client *s3.Client
	bucket *string
}

// translate keeps the server's own words and drops the SDK's wrapping.
func translate(err error) error {
	if reply, answered := auth.AsAWSReply(err); answered {
		return &bucket.Reply{Status: reply.Status, Code: reply.Code, Message: reply.Message}
	}
	return auth.WithoutURL(err)
}

func (s *service) Head(ctx context.Context, key string) (store.Object, error) {
	out, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: s.bucket, Key: &key})
	if err != nil {
		return store.Object{}, translate(err)
	}
	return store.Object{Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified)}, nil
}

func (s *service) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	in := &s3.GetObjectInput{Bucket: s.bucket, Key: &key}
	if length >= 0 {
		in.Range = aws.String(bucket.RangeHeader(offset, length))
	}
	out, err := s.client.GetObject(ctx, in)
	if err != nil {
		return nil, 0, translate(err)
	}
	if out.ContentLength == nil {
		return out.Body, -1, nil
	}
	return out.Body, *out.ContentLength, nil
}

func (s *service) List(ctx context.Context, prefix, delimiter, token string) (page bucket.Page, err error) {
	in := &s3.ListObjectsV2Input{Bucket: s.bucket, Prefix: &prefix}
	if delimiter != "" {
		in.Delimiter = &delimiter
	}
	if token != "" {
		in.ContinuationToken = &token
	}
	out, err := s.client.ListObjectsV2(ctx, in)
	if err != nil {
		return page, translate(err)
	}
	for _, object := range out.Contents {
		page.Objects = append(page.Objects, store.Object{
			Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified),
		})
	}
	for _, folder := range out.CommonPrefixes {
		page.Objects = append(page.Objects, store.Object{Key: aws.ToString(folder.Prefix)})
	}
	if aws.ToBool(out.IsTruncated) {
		page.Next = aws.ToString(out.NextContinuationToken)
		if page.Next == "" {
			return page, &bucket.Reply{
				Message: "the server cut a listing short and gave no way to continue; it must support ListObjectsV2",
			}
		}
	}
	return page, nil
}

func (s *service) Put(ctx context.Context, key string, data []byte, onlyIfAbsent bool) error {
	in := &s3.PutObjectInput{Bucket: s.bucket, Key: &key, Body: bytes.NewReader(data)}
	if onlyIfAbsent {
		in.IfNoneMatch = aws.String("*")
	}
	_, err := s.client.PutObject(ctx, in)
	return translate(err)
}

func (s *service) Delete(ctx context.Context, key string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: s.bucket, Key: &key})
	return translate(err)
}

func (s *service) StartUpload(ctx context.Context, key string) (string, error) {
	out, err := s.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: s.bucket, Key: &key})
	if err != nil {
		return "", translate(err)
	}
	return aws.ToString(out.UploadId), nil
}

func (s *service) PutPart(ctx context.Context, key, id string, number int, data []byte) (string, error) {
	out, err := s.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: s.bucket, Key: &key, UploadId: &id, PartNumber: aws.Int32(int32(number)), Body: bytes.NewReader(data),
	})
	if err != nil {
		return "", translate(err)
	}
	return aws.ToString(out.ETag), nil
}

func (s *service) CompleteUpload(ctx context.Context, key, id string, tags []string) error {
	parts := make([]types.CompletedPart, len(tags))
	for i := range tags {
		parts[i] = types.CompletedPart{ETag: &tags[i], PartNumber: aws.Int32(int32(i + 1))}
	}
	_, err := s.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: s.bucket, Key: &key, UploadId: &id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return translate(err)
}

func (s *service) AbortUpload(ctx context.Context, key, id string) error {
	in := &s3.AbortMultipartUploadInput{Bucket: s.bucket, Key: &key, UploadId: &id}
	_, err := s.client.AbortMultipartUpload(ctx, in)
	return translate(err)
}

func (s *service) ListUploads(ctx context.Context, prefix string) ([]bucket.UnfinishedUpload, error) {
	out, err := s.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: s.bucket, Prefix: &prefix})
	if err != nil {
		return nil, translate(err)
	}
	var uploads []bucket.UnfinishedUpload
	for _, u := range out.Uploads {
		uploads = append(uploads, bucket.UnfinishedUpload{
			Key: aws.ToString(u.Key), ID: aws.ToString(u.UploadId), Started: s.startTime(ctx, u),
		})
	}
	return uploads, nil
}

// startTime returns the zero time for an upload of unknown age.
func (s *service) startTime(ctx context.Context, u types.MultipartUpload) time.Time {
	if u.Initiated != nil {
		return *u.Initiated
	}
	// SeaweedFS does not say when an upload began, but does date its parts.
	out, err := s.client.ListParts(ctx, &s3.ListPartsInput{Bucket: s.bucket, Key: u.Key, UploadId: u.UploadId})
	if err != nil || len(out.Parts) == 0 {
		return time.Time{}
	}
	return aws.ToTime(out.Parts[0].LastModified)
}
