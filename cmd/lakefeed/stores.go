package main

import (
	"context"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/local"
	"lakefeed/connectors/s3"
	"lakefeed/connectors/store"
	"lakefeed/lake/iceberg"
	"lakefeed/stream"
)

func openLake(ctx context.Context, config configs.Lake) (stream.Lake, error) {
	objects, err := openStore(ctx, config.Warehouse, config.Store)
	return stream.Lake{Store: objects, Warehouse: iceberg.NewWarehouse(objects)}, err
}

func openStore(ctx context.Context, address string, config configs.Store) (store.Store, error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	switch {
	case !isURL:
		return local.Open(address)
	case strings.EqualFold(scheme, "file"):
		return local.Open(rest)
	case strings.EqualFold(scheme, "s3"):
		bucket, prefix, _ := strings.Cut(rest, "/")
		wanted := s3.Config{Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region, PathStyle: config.PathStyle}
		if c := config.Credentials; c != nil {
			wanted.Credentials = &s3.Credentials{AccessKeyID: string(c.AccessKeyID), SecretAccessKey: string(c.SecretAccessKey), SessionToken: string(c.SessionToken)}
		}
		return s3.Open(ctx, wanted)
	default:
		return nil, usagef("a warehouse is a folder or s3://bucket/prefix, not %s://", scheme)
	}
}
