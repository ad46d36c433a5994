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
	// NoTLS says that the file has tls: false. TLS is nil then, but also when the file has no tls key.
	NoTLS bool
}

// Address returns a store's folder or URL, in the form that lake.warehouse takes.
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

// checkAndFillDatasources also sets each datasource's NoTLS.
func (c *Config) checkAndFillDatasources() error {
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		d := c.Datasources[name]
		path := "datasources." + name
		if err := c.checkDatasource(d, path); err != nil {
			return err
		}
		d.NoTLS = d.TLS == nil && c.HasKey(path+".tls")
		c.Datasources[name] = d
	}
	return nil
}

func (c *Config) checkDatasource(d Datasource, path string) error {
	// Keys of other types are refused here. checkStoreDatasource refuses a bucket's keys on a local datasource.
	allowed, check := bucketKeys, c.checkStoreDatasource
	switch d.Type {
	case "mysql", "postgresql":
		allowed, check = databaseKeys, c.checkDatabase
	case "milvus":
		allowed, check = milvusKeys, c.checkMilvus
	}
	for _, key := range slices.Concat(bucketKeys, databaseKeys, milvusKeys) {
		if c.HasKey(path+"."+key) && !slices.Contains(allowed, key) {
			if d.Type == "local" {
				allowed = []string{"root"}
			}
			return c.Errorf(path+"."+key, "a datasource of type %s takes only %s", d.Type, strings.Join(allowed, ", "))
		}
	}
	return check(d, path)
}

func (c *Config) checkStoreDatasource(d Datasource, path string) error {
	local := d.Type == "local"
	switch {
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
	_, err := netip.ParseAddr(d.Host)
	isIP := err == nil
	switch {
	case d.Host == "":
		return c.Errorf(path, "host is missing")
	case !isIP && strings.ContainsAny(d.Host, "/:@, "):
		return c.Errorf(path+".host",
			"give one bare name or address; port, database and username have keys of their own")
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
