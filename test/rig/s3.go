//go:build linux

package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The S3 server's one account, and the bucket that it starts with.
const (
	S3AccessKey = "rig-access-key"
	S3SecretKey = "rig-secret-key"
	S3Region    = "us-east-1"
	S3Bucket    = "lake"
)

// S3 is a SeaweedFS server with its S3 gateway.
type S3 struct {
	Endpoint string
	Client   *s3.Client

	dir     string
	program string
	args    []string
	process *Process
}

// StartS3 starts a new server in dir, with S3Bucket, and checks that it honours conditional writes.
func StartS3(dir string) (*S3, error) {
	tool, err := Tool("seaweedfs")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, "data"), 0o700); err != nil {
		return nil, err
	}
	accounts := fmt.Sprintf(`{"identities": [{"name": "rig", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List", "Tagging"]}]}`, S3AccessKey, S3SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "accounts.json"), []byte(accounts), 0o600); err != nil {
		return nil, err
	}

	port := FreePort()
	s := &S3{Endpoint: "http://" + Loopback(port), dir: dir, program: filepath.Join(tool, "bin", "weed")}
	s.args = []string{
		"-logtostderr", "server", "-dir=data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=200", "-volume.minFreeSpace=200MiB", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=accounts.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
		fmt.Sprint("-s3.port=", port),
	}
	for _, flag := range []string{
		"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
		"s3.port.grpc",
	} {
		s.args = append(s.args, fmt.Sprintf("-%s=%d", flag, FreePort()))
	}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: S3Region, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(S3AccessKey, S3SecretKey, ""),
	})
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, s.proveConditionalPut()
}

// Start starts a stopped server on the same ports and data, and waits until it takes writes.
func (s *S3) Start() (err error) {
	command := exec.Command(s.program, s.args...)
	command.Dir = s.dir
	s.process, err = Start(s.dir, "seaweedfs", command)
	if err != nil {
		return err
	}
	return Eventually(2*time.Minute, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if _, err := s.Client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: aws.String(S3Bucket)}); err != nil {
			if _, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(S3Bucket)}); err != nil {
				return err
			}
		}
		return s.Put("ready", "ready")
	}, s.process)
}

// Stop kills the server.
func (s *S3) Stop() { s.process.Kill() }

// proveConditionalPut guards every exactly-once test, none of which means anything on a server that overwrites.
func (s *S3) proveConditionalPut() error {
	const key = "put-if-absent"
	putIfAbsent := func(content string) error {
		_, err := s.Client.PutObject(context.Background(), &s3.PutObjectInput{
			Bucket:      aws.String(S3Bucket),
			Key:         aws.String(key),
			Body:        strings.NewReader(content),
			IfNoneMatch: aws.String("*"),
		})
		return err
	}
	if err := putIfAbsent("first"); err != nil {
		return err
	}
	var refusal interface{ HTTPStatusCode() int }
	err := putIfAbsent("second")
	if !errors.As(err, &refusal) || refusal.HTTPStatusCode() != http.StatusPreconditionFailed {
		return fmt.Errorf("the S3 server answered a second put-if-absent with %v, want status 412", err)
	}
	if content, err := s.Get(key); err != nil || content != "first" {
		return fmt.Errorf("after a refused put the S3 server holds %q: %v", content, err)
	}
	return nil
}

// Put writes a small object to S3Bucket.
func (s *S3) Put(key, content string) error {
	_, err := s.Client.PutObject(context.Background(), &s3.PutObjectInput{
		Bucket: aws.String(S3Bucket), Key: &key, Body: strings.NewReader(content),
	})
	return err
}

// Get reads a small object from S3Bucket.
func (s *S3) Get(key string) (string, error) {
	object, err := s.Client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: aws.String(S3Bucket), Key: &key})
	if err != nil {
		return "", err
	}
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	return string(content), err
}

// List returns the size of each object of S3Bucket under a prefix, by key.
func (s *S3) List(prefix string) (map[string]int64, error) {
	sizes := map[string]int64{}
	pages := s3.NewListObjectsV2Paginator(s.Client,
		&s3.ListObjectsV2Input{Bucket: aws.String(S3Bucket), Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			sizes[*object.Key] = *object.Size
		}
	}
	return sizes, nil
}
