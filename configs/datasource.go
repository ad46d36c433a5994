package configs

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
)

// Datasource is a store, a database or a Milvus server, with a name.
type Datasource struct {
	Type   string `yaml:"type" required:"true" oneOf:"local s3 oss cos mysql postgresql milvus"`
	Bucket string `yaml:"bucket"`
	// Root is a folder, or a prefix in the bucket.
	Root string `yaml:"root"`
	Store

	Host     string `yaml:"host"`
	Port     int    `yaml:"port"`
	Database string `yaml:"database"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	Token    Secret `yaml:"token"`
	TLS      *TLS   `yaml:"tls"`
	// NoTLS tells tls: false from a datasource that does not say.
	NoTLS bool
}

// Address spells a store as a warehouse is spelled.
func (d Datasource) Address() string {
	if d.Type == "local" {
		return d.Root
	}
	return d.Type + "://" + d.Bucket + "/" + strings.Trim(d.Root, "/")
}

var (
	bucketKeys   = []string{"bucket", "root", "endpoint", "region", "pathStyle", "cname", "credentials"}
	databaseKeys = []string{"host", "port", "database", "username", "password", "tls"}
	milvusKeys   = []string{"endpoint", "database", "username", "password", "token"}
)

func (c *Config) checkDatasources() error {
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		d, path := c.Datasources[name], "datasources."+name
		check, keys, others := c.checkStoreSource, bucketKeys, slices.Concat(databaseKeys, []string{"token"})
		switch d.Type {
		case "mysql", "postgresql":
			check, keys, others = c.checkDatabase, databaseKeys, slices.Concat(bucketKeys, milvusKeys)
		case "milvus":
			check, keys, others = c.checkMilvus, milvusKeys, slices.Concat(bucketKeys, databaseKeys)
		case "local":
			keys = []string{"root"}
		}
		for _, key := range others {
			if c.lines[path+"."+key] > 0 && !slices.Contains(keys, key) {
				return c.Errorf(path+"."+key, "a datasource of type %s takes only %s", d.Type, strings.Join(keys, ", "))
			}
		}
		if err := check(d, path); err != nil {
			return err
		}
		d.NoTLS = d.TLS == nil && c.lines[path+".tls"] > 0
		c.Datasources[name] = d
	}
	return nil
}

func (c *Config) checkStoreSource(d Datasource, path string) error {
	switch local := d.Type == "local"; {
	case local && d.Root == "":
		return c.Errorf(path, "root is missing")
	case local && (d.Bucket != "" || d.Store != Store{}):
		return c.Errorf(path, "a local datasource takes only root")
	case !local && (d.Bucket == "" || strings.ContainsAny(d.Bucket, "/:@")):
		return c.Errorf(path+".bucket", "give the bucket's bare name, and any prefix as root")
	}
	return c.checkStore(d.Type, d.Store, path)
}

func (c *Config) checkDatabase(d Datasource, path string) error {
	_, notIP := netip.ParseAddr(d.Host)
	switch {
	case d.Host == "":
		return c.Errorf(path, "host is missing")
	case notIP != nil && strings.ContainsAny(d.Host, "/:@, "):
		return c.Errorf(path+".host", "give one bare name or address; port, database and username have keys of their own")
	case d.Port > math.MaxUint16:
		return c.Errorf(path+".port", "give at most 65535")
	case d.Database == "":
		return c.Errorf(path, "database is missing")
	case d.Username == "":
		return c.Errorf(path, "username is missing")
	}
	return nil
}

func (c *Config) checkMilvus(d Datasource, path string) error {
	switch {
	case d.Endpoint == "":
		return c.Errorf(path, "endpoint is missing")
	case d.Token != "" && (d.Username != "" || d.Password != ""):
		return c.Errorf(path, "give a token, or a username and a password, not both")
	}
	return c.checkEndpoint(d.Endpoint, path+".endpoint")
}
