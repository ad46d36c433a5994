package configs

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Store is the way to a bucket.
type Store struct {
	Endpoint    string       `yaml:"endpoint"`
	Region      string       `yaml:"region"`
	PathStyle   *bool        `yaml:"pathStyle"`
	Credentials *Credentials `yaml:"credentials"`
}

// Credentials are a static key.
type Credentials struct {
	AccessKeyID     Secret `yaml:"accessKeyId" required:"true"`
	SecretAccessKey Secret `yaml:"secretAccessKey" required:"true"`
	SessionToken    Secret `yaml:"sessionToken"`
}

// Datasource is a store with a name.
type Datasource struct {
	Type   string `yaml:"type" required:"true" oneOf:"local s3"`
	Bucket string `yaml:"bucket"`
	// Root is a folder, or a prefix in the bucket.
	Root string `yaml:"root"`
	Store
}

// Address spells the datasource as a warehouse is spelled.
func (d Datasource) Address() string {
	if d.Type == "local" {
		return d.Root
	}
	return d.Type + "://" + d.Bucket + "/" + strings.Trim(d.Root, "/")
}

func (c *Config) checkDatasources() error {
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		d, path := c.Datasources[name], "datasources."+name
		switch local := d.Type == "local"; {
		case local && d.Root == "":
			return c.Errorf(path, "root is missing")
		case local && (d.Bucket != "" || d.Store != Store{}):
			return c.Errorf(path, "a local datasource takes only root")
		case !local && (d.Bucket == "" || strings.ContainsAny(d.Bucket, "/:@")):
			return c.Errorf(path+".bucket", "give the bucket's bare name, and any prefix as root")
		}
		if err := c.checkStore(d.Store, path); err != nil {
			return err
		}
	}
	return nil
}

// checkWarehouse gives a warehouse without a store that of the first datasource on its bucket.
func (c *Config) checkWarehouse(l *Lake, path string) error {
	scheme, rest, isURL := strings.Cut(l.Warehouse, "://")
	scheme = strings.ToLower(scheme)
	bucket, _, _ := strings.Cut(rest, "/")
	switch local := !isURL || scheme == "file"; {
	case local && l.Store != Store{}:
		return c.Errorf(path+".store", "the warehouse is a folder, which needs no store; write a bucket as s3://bucket/prefix")
	case local:
		return nil
	case scheme != "s3":
		return c.Errorf(path+".warehouse", "%s:// is not supported; use a folder or s3://bucket/prefix", scheme)
	case bucket == "" || strings.ContainsAny(bucket, ":@"):
		return c.Errorf(path+".warehouse", "expected %s://bucket/prefix; the endpoint and credentials go under store", scheme)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		if d := c.Datasources[name]; l.Store == (Store{}) && d.Type == scheme && d.Bucket == bucket {
			l.Store = d.Store
		}
	}
	return c.checkStore(l.Store, path+".store")
}

func (c *Config) checkStore(s Store, path string) error {
	if endpoint := s.Endpoint; endpoint != "" {
		if !strings.Contains(endpoint, "://") {
			endpoint = "https://" + endpoint
		}
		return c.checkURL(endpoint, path+".endpoint")
	}
	return nil
}

func (c *Config) checkURL(text, path string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return c.Errorf(path, "expected an address such as https://host:port, without a login or a query")
	}
	return nil
}
