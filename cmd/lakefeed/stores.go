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

func openLake(ctx context.Context, config configs.Lake) (stream.Lake, error) {
	objects, err := openStore(ctx, config.Warehouse, config.Store)
	objects = &store.Counted{Store: objects}
	return stream.Lake{Store: objects, Warehouse: lakeFormats[config.Format](objects, config)}, err
}

func openStore(ctx context.Context, address string, config configs.Store) (store.Store, error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return local.Open(address)
	}
	bucket, prefix, _ := strings.Cut(rest, "/")
	keys := credentials(config.Credentials)
	switch strings.ToLower(scheme) {
	case "file":
		return local.Open(rest)
	case "s3":
		return s3.Open(ctx, s3Config(bucket, prefix, config))
	case "oss":
		return oss.Open(ctx, oss.Config{Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region, CNAME: config.CNAME, Credentials: keys})
	case "cos":
		return cos.Open(ctx, cos.Config{Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region, CNAME: config.CNAME, Credentials: keys})
	default:
		return nil, usagef("a warehouse is a folder, or s3://, oss:// or cos:// and bucket/prefix, not %s://", scheme)
	}
}

func s3Config(bucket, prefix string, config configs.Store) s3.Config {
	keys := credentials(config.Credentials)
	wanted := s3.Config{
		Bucket: bucket, Prefix: prefix, Endpoint: config.Endpoint, Region: config.Region, PathStyle: config.PathStyle,
		InstanceRole: keys.InstanceRole, MetadataEndpoint: keys.MetadataEndpoint, AssumeRole: keys.AssumeRole,
	}
	if key := keys.Key; key != nil {
		wanted.Credentials = &s3.Credentials{AccessKeyID: key.ID, SecretAccessKey: key.Secret, SessionToken: key.Token}
	}
	return wanted
}

func credentials(given *configs.Credentials) auth.Config {
	if given == nil {
		return auth.Config{}
	}
	keys := auth.Config{InstanceRole: given.InstanceRole, MetadataEndpoint: given.MetadataEndpoint, AssumeRole: (*auth.Role)(given.AssumeRole)}
	// Credentials that name no role are a key, even an empty one, which must fail rather than fall back on the environment.
	if given.AccessKeyID != "" || !given.InstanceRole && given.AssumeRole == nil {
		keys.Key = &auth.Key{ID: string(given.AccessKeyID), Secret: string(given.SecretAccessKey), Token: string(given.SessionToken)}
	}
	return keys
}
