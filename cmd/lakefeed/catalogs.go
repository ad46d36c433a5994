package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/iceberg/catalogs"
)

// openIceberg makes no request.
func openIceberg(warehouse store.Store, config configs.Lake) lake.Warehouse {
	c := config.Catalog
	if c == nil {
		return iceberg.NewWarehouse(warehouse)
	}
	var server iceberg.Pointers
	switch c.Type {
	case "rest":
		return iceberg.WithService(warehouse, otherStores(config), catalogs.NewREST(restConfig(warehouse, config)))
	case "glue":
		server = catalogs.NewGlue(catalogs.GlueConfig{Endpoint: c.Endpoint, ID: c.ID, TLS: c.TLS.Load, Identity: catalogIdentity(config)})
	case "hive":
		server = catalogs.NewHive(catalogs.HiveConfig{Addresses: c.Metastores(), TLS: c.TLS.Load, LockOnly: c.LockOnly})
	default:
		server = catalogs.NewPostgres(string(c.URI), c.Current("password", c.Password), c.Name)
	}
	return iceberg.WithPointers(warehouse, otherStores(config), server)
}

func restConfig(warehouse store.Store, config configs.Lake) catalogs.RESTConfig {
	c := config.Catalog
	rest := catalogs.RESTConfig{URI: string(c.URI), Warehouse: c.Warehouse, TLS: c.TLS.Load, Headers: map[string]string{}}
	for name, value := range c.Headers {
		rest.Headers[name] = string(value)
	}
	switch o := c.OAuth; {
	case o != nil:
		rest.OAuth2 = &catalogs.OAuth2{
			TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: c.Current("oauth.clientSecret", o.ClientSecret),
			Scope: o.Scope, Audience: o.Audience, TLS: cmp.Or(o.TLS, c.TLS).Load,
		}
	case c.Token != "":
		rest.Token = c.Current("token", c.Token)
	case c.SigV4 != "":
		rest.SigningName, rest.Identity = c.SigV4, catalogIdentity(config)
	}
	if c.Placement == "warehouse" {
		rest.Location = func(name lake.Name) string { return warehouse.URL(name.Database + "/" + name.Table) }
	}
	if c.VendedCredentials {
		rest.OpenLent = func(ctx context.Context, url string, lent catalogs.Lent) (store.Store, error) {
			_, bucket := bucketOf(url)
			own := s3Access(config)
			return s3.Open(ctx, s3.Config{
				Bucket: bucket, Keys: lent.Keys,
				Endpoint: cmp.Or(own.Endpoint, lent.Endpoint), Region: cmp.Or(lent.Region, own.Region), PathStyle: cmp.Or(own.PathStyle, lent.PathStyle),
			})
		}
	}
	return rest
}

// s3Access is the warehouse's, unless that is with another provider.
func s3Access(config configs.Lake) configs.Store {
	if scheme, _ := bucketOf(config.Warehouse); scheme != "s3" {
		return configs.Store{}
	}
	return config.Store
}

func catalogIdentity(config configs.Lake) catalogs.Identity {
	c, own := config.Catalog, s3Access(config)
	return s3Config("", "", configs.Store{Region: cmp.Or(c.Region, own.Region), Credentials: cmp.Or(c.Credentials, own.Credentials)}).Identity
}

// bucketOf gives the scheme file, and no bucket, for a folder.
func bucketOf(address string) (scheme, bucket string) {
	scheme, rest, isURL := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); {
	case !isURL || scheme == "file":
		return "file", ""
	case scheme == "s3a" || scheme == "s3n":
		scheme = "s3"
	case scheme == "cosn":
		scheme = "cos"
	}
	bucket, _, _ = strings.Cut(rest, "/")
	return scheme, bucket
}

// otherStores reaches the tables that a catalog keeps outside the warehouse, with the warehouse's endpoint and credentials.
func otherStores(config configs.Lake) iceberg.Stores {
	ownScheme, ownBucket := bucketOf(config.Warehouse)
	var opened sync.Map
	return func(ctx context.Context, url string) (store.Store, error) {
		scheme, bucket := bucketOf(url)
		if scheme != ownScheme || config.Store.CNAME && bucket != ownBucket {
			return nil, fmt.Errorf("the catalog names %s, which the way to the warehouse %s does not reach; put the warehouse on the same store", url, config.Warehouse)
		}
		if known, ok := opened.Load(bucket); ok {
			return known.(store.Store), nil
		}
		other, err := openStore(ctx, scheme+"://"+bucket+"/", config.Store)
		if err == nil {
			opened.Store(bucket, other)
		}
		return other, err
	}
}
