package main

import (
	"context"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/cos"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/oss"
	"lakefeed/connectors/store/s3"
	"lakefeed/stream"
)

// openLake opens a warehouse's store, and its tables in the configured format.
func openLake(ctx context.Context, config configs.Lake) (stream.Lake, error) {
	objects, err := openStore(ctx, config.Warehouse, config.Store)
	objects = &store.Counted{Store: objects}
	return stream.Lake{Store: objects, Warehouse: lakeFormats[config.Format](objects, config)}, err
}

// openStore opens a folder, or a prefix of a bucket. It makes no request to the bucket.
func openStore(ctx context.Context, address string, config configs.Store) (store.Store, error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return local.Open(address)
	}
	bucket, prefix, _ := strings.Cut(rest, "/")
	credentials := config.Credentials.Auth()
	switch strings.ToLower(scheme) {
	case "file":
		return local.Open(rest)
	case "s3":
		return s3.Open(ctx, s3.Config{
			Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, PathStyle: config.PathStyle,
			Identity: auth.AWS{Region: config.Region, Credentials: credentials},
		})
	case "oss":
		return oss.Open(ctx, oss.Config{
			Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region,
			CNAME: config.CNAME, Credentials: credentials,
		})
	case "cos":
		return cos.Open(ctx, cos.Config{
			Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region,
			CNAME: config.CNAME, Credentials: credentials,
		})
	default:
		return nil, usagef("a warehouse is a folder, or s3://, oss:// or cos:// and bucket/prefix, not %s://", scheme)
	}
}
