package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"lakefeed/configs"
	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/iceberg/catalogs"
)

// openIceberg returns the Iceberg tables of a warehouse, through its catalog if it has one. It makes no request.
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
		server = catalogs.NewGlue(catalogs.GlueConfig{
			Endpoint: c.Endpoint, ID: c.ID, TLS: c.TLS.Load, Identity: catalogIdentity(config),
		})
	case "hive":
		server = catalogs.NewHive(catalogs.HiveConfig{Addresses: c.Metastores(), TLS: c.TLS.Load, LockOnly: c.LockOnly})
	default:
		server = catalogs.NewPostgres(string(c.URI), c.SecretReader("password", c.Password), c.Name)
	}
	return iceberg.WithPointers(warehouse, otherStores(config), server)
}

func restConfig(warehouse store.Store, config configs.Lake) catalogs.RESTConfig {
	c := config.Catalog
	rest := catalogs.RESTConfig{URI: string(c.URI), Warehouse: c.Warehouse, TLS: c.TLS.Load}
	rest.Headers = map[string]string{}
	for name, value := range c.Headers {
		rest.Headers[name] = string(value)
	}
	switch {
	case c.OAuth != nil:
		login := c.OAuth.Auth(c.SecretReader("oauth.clientSecret", c.OAuth.ClientSecret))
		// The token server is often the catalog itself, so the catalog's TLS settings are its default.
		login.TLS = cmp.Or(c.OAuth.TLS, c.TLS).Load
		rest.OAuth = &login
	case c.Token != "":
		rest.Token = c.SecretReader("token", c.Token)
	case c.SigV4 != "":
		rest.SigningName = c.SigV4
		rest.Identity = catalogIdentity(config)
	}
	if c.Placement == "warehouse" {
		rest.Location = func(name lake.Name) string { return warehouse.URL(name.Database + "/" + name.Table) }
	}
	if c.VendedCredentials {
		rest.OpenVended = vendedStores(s3Settings(config))
	}
	return rest
}

// vendedStores opens buckets with a catalog's vended credentials. The configured endpoint wins over the catalog's,
// which may be one that only the catalog's own network reaches.
func vendedStores(configured configs.Store) catalogs.OpenVended {
	return func(ctx context.Context, url string, vended catalogs.VendedAccess) (store.Store, error) {
		_, bucket := bucketOf(url)
		return s3.Open(ctx, s3.Config{
			Bucket:    bucket,
			Endpoint:  cmp.Or(configured.Endpoint, vended.Endpoint),
			PathStyle: cmp.Or(configured.PathStyle, vended.PathStyle),
			Identity:  auth.AWS{Region: cmp.Or(vended.Region, configured.Region), Provider: vended.Credentials},
		})
	}
}

// s3Settings returns the warehouse's store settings if it is on S3, and none otherwise.
func s3Settings(config configs.Lake) configs.Store {
	if scheme, _ := bucketOf(config.Warehouse); scheme != "s3" {
		return configs.Store{}
	}
	return config.Store
}

// catalogIdentity returns who signs the catalog's requests. The warehouse's region and credentials are the defaults.
func catalogIdentity(config configs.Lake) catalogs.Identity {
	warehouse := s3Settings(config)
	identity := auth.AWS{
		Region:      cmp.Or(config.Catalog.Region, warehouse.Region),
		Credentials: cmp.Or(config.Catalog.Credentials, warehouse.Credentials).Auth(),
	}
	return identity.LoadAndVerify
}

// bucketOf splits an address, and knows Hadoop's schemes too. A folder has the scheme file, and no bucket.
func bucketOf(address string) (scheme, bucket string) {
	scheme, rest, isURL := strings.Cut(address, "://")
	scheme = strings.ToLower(scheme)
	switch {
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

// otherStores opens the buckets in which a catalog keeps tables outside the warehouse. It uses the warehouse's
// endpoint and credentials, and opens each bucket once.
func otherStores(config configs.Lake) iceberg.Stores {
	ownScheme, ownBucket := bucketOf(config.Warehouse)
	var opened sync.Map
	return func(ctx context.Context, url string) (store.Store, error) {
		scheme, bucket := bucketOf(url)
		if scheme != ownScheme || (config.Store.CNAME && bucket != ownBucket) {
			return nil, fmt.Errorf("the catalog names %s, which the settings of the warehouse %s do not reach; "+
				"put the warehouse on the same store", url, config.Warehouse)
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
