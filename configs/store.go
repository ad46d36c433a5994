package configs

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Store is the way to a bucket.
type Store struct {
	Endpoint    string       `yaml:"endpoint"`
	Region      string       `yaml:"region"`
	PathStyle   *bool        `yaml:"pathStyle"`
	CNAME       bool         `yaml:"cname"`
	Credentials *Credentials `yaml:"credentials"`
}

// Credentials are a key, the instance's role or neither, and a role to assume with them.
type Credentials struct {
	AccessKeyID      Secret `yaml:"accessKeyId"`
	SecretAccessKey  Secret `yaml:"secretAccessKey"`
	SessionToken     Secret `yaml:"sessionToken"`
	InstanceRole     bool   `yaml:"instanceRole"`
	MetadataEndpoint string `yaml:"metadataEndpoint"`
	AssumeRole       *Role  `yaml:"assumeRole"`
}

// Role is a role to assume, in this account or another.
type Role struct {
	ARN         string        `yaml:"arn" required:"true"`
	ExternalID  string        `yaml:"externalId"`
	SessionName string        `yaml:"sessionName"`
	Duration    time.Duration `yaml:"duration" default:"1h"`
	Endpoint    string        `yaml:"endpoint"`
}

// checkWarehouse gives a warehouse without a store that of the first datasource on its bucket.
func (c *Config) checkWarehouse(l *Lake, path string) error {
	if err := c.checkLakeCatalog(l, path+".catalog"); err != nil {
		return err
	}
	scheme, rest, isURL := strings.Cut(l.Warehouse, "://")
	scheme = strings.ToLower(scheme)
	bucket, _, _ := strings.Cut(rest, "/")
	switch local := !isURL || scheme == "file"; {
	case local && l.Store != Store{}:
		return c.Errorf(path+".store", "the warehouse is a folder, which needs no store; write a bucket as s3://bucket/prefix")
	case local:
		return nil
	case scheme != "s3" && scheme != "oss" && scheme != "cos":
		return c.Errorf(path+".warehouse", "%s:// is not supported; use a folder, or s3://, oss:// or cos:// and bucket/prefix", scheme)
	case bucket == "" || strings.ContainsAny(bucket, ":@"):
		return c.Errorf(path+".warehouse", "expected %s://bucket/prefix; the endpoint and credentials go under store", scheme)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Datasources)) {
		if d := c.Datasources[name]; l.Store == (Store{}) && d.Type == scheme && d.Bucket == bucket {
			l.Store = d.Store
		}
	}
	return c.checkStore(scheme, l.Store, path+".store")
}

func (c *Config) checkStore(kind string, s Store, path string) error {
	switch {
	case s.PathStyle != nil && kind != "s3":
		return c.Errorf(path+".pathStyle", "it is only for s3; for a domain of the bucket's own, set cname")
	case s.CNAME && kind == "s3":
		return c.Errorf(path+".cname", "it is only for oss and cos")
	case s.CNAME && s.Endpoint == "":
		return c.Errorf(path+".cname", "set endpoint to the bucket's own domain")
	}
	if err := c.checkEndpoint(s.Endpoint, path+".endpoint"); err != nil || s.Credentials == nil {
		return err
	}
	return c.checkCredentials(*s.Credentials, path+".credentials")
}

func (c *Config) checkCredentials(given Credentials, path string) error {
	hasKey := given.AccessKeyID != "" || given.SecretAccessKey != "" || given.SessionToken != ""
	// A key of empty variables must not fall back on some other identity.
	written := c.lines[path+".accessKeyId"] > 0 || c.lines[path+".secretAccessKey"] > 0
	switch wantsKey := hasKey || written || !given.InstanceRole && given.AssumeRole == nil; {
	case wantsKey && given.InstanceRole:
		return c.Errorf(path, "give a key or instanceRole, not both")
	case wantsKey && given.AccessKeyID == "":
		return c.Errorf(path, "accessKeyId is missing or empty")
	case wantsKey && given.SecretAccessKey == "":
		return c.Errorf(path, "secretAccessKey is missing or empty")
	case given.MetadataEndpoint != "" && !given.InstanceRole:
		return c.Errorf(path+".metadataEndpoint", "it needs instanceRole: true")
	case given.MetadataEndpoint != "":
		if err := c.checkURL(given.MetadataEndpoint, path+".metadataEndpoint"); err != nil {
			return err
		}
	}
	role := given.AssumeRole
	if role == nil {
		return nil
	}
	if role.Duration < 15*time.Minute || role.Duration > 12*time.Hour {
		return c.Errorf(path+".assumeRole.duration", "use from 15m to 12h")
	}
	return c.checkEndpoint(role.Endpoint, path+".assumeRole.endpoint")
}

func (c *Config) checkEndpoint(endpoint, path string) error {
	if endpoint != "" {
		if !strings.Contains(endpoint, "://") {
			endpoint = "https://" + endpoint
		}
		return c.checkURL(endpoint, path)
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
