package configs

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"lakefeed/connectors/auth"
)

// Store says how to reach a bucket.
type Store struct {
	Endpoint    string       `yaml:"endpoint"`
	Region      string       `yaml:"region"`
	PathStyle   *bool        `yaml:"pathStyle"`
	CNAME       bool         `yaml:"cname"`
	Credentials *Credentials `yaml:"credentials"`
}

// Credentials are an access key, the instance's role or neither, and optionally a role to assume with them.
type Credentials struct {
	AccessKeyID      Secret `yaml:"accessKeyId"`
	SecretAccessKey  Secret `yaml:"secretAccessKey"`
	SessionToken     Secret `yaml:"sessionToken"`
	InstanceRole     bool   `yaml:"instanceRole"`
	MetadataEndpoint string `yaml:"metadataEndpoint"`
	AssumeRole       *Role  `yaml:"assumeRole"`
}

// Auth returns the credentials as the connectors take them. Nil stands for those of the environment.
func (c *Credentials) Auth() auth.Credentials {
	if c == nil {
		return auth.Credentials{}
	}
	credentials := auth.Credentials{
		InstanceRole: c.InstanceRole, MetadataEndpoint: c.MetadataEndpoint, AssumeRole: (*auth.Role)(c.AssumeRole),
	}
	// Credentials without a role are an access key. An empty one must fail, and not fall back on the environment.
	if c.AccessKeyID != "" || !c.hasRole() {
		credentials.Key = &auth.Key{
			ID: string(c.AccessKeyID), Secret: string(c.SecretAccessKey), Token: string(c.SessionToken),
		}
	}
	return credentials
}

func (c *Credentials) hasRole() bool { return c.InstanceRole || c.AssumeRole != nil }

// Role is a role to assume, in this account or another. It is auth.Role with YAML tags.
type Role struct {
	ARN         string        `yaml:"arn" required:"true"`
	ExternalID  string        `yaml:"externalId"`
	SessionName string        `yaml:"sessionName"`
	Duration    time.Duration `yaml:"duration" default:"1h"`
	Endpoint    string        `yaml:"endpoint"`
}

// checkWarehouse checks a pipeline's catalog, warehouse and store. It also changes l: the catalog is normalised, and
// an empty l.Store is copied from a datasource on the same bucket, the alphabetically first that has store settings.
func (c *Config) checkWarehouse(l *Lake, path string) error {
	if err := c.checkAndFillLakeCatalog(l, path+".catalog"); err != nil {
		return err
	}
	scheme, rest, isURL := strings.Cut(l.Warehouse, "://")
	scheme = strings.ToLower(scheme)
	bucket, _, _ := strings.Cut(rest, "/")
	isFolder := !isURL || scheme == "file"
	switch {
	case isFolder && l.Store != Store{}:
		return c.Errorf(path+".store",
			"the warehouse is a folder, which needs no store; write a bucket as s3://bucket/prefix")
	case isFolder:
		return nil
	case scheme != "s3" && scheme != "oss" && scheme != "cos":
		return c.Errorf(path+".warehouse",
			"%s:// is not supported; use a folder, or s3://, oss:// or cos:// and bucket/prefix", scheme)
	case bucket == "" || strings.ContainsAny(bucket, ":@"):
		return c.Errorf(path+".warehouse",
			"expected %s://bucket/prefix; the endpoint and credentials go under store", scheme)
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
	hasAccessKey := given.AccessKeyID != "" || given.SecretAccessKey != "" || given.SessionToken != ""
	// An access key whose environment variables are empty must not fall back on some other identity.
	wantsAccessKey := hasAccessKey || c.mentionsAccessKey(path) || !given.hasRole()
	switch {
	case wantsAccessKey && given.InstanceRole:
		return c.Errorf(path, "give a key or instanceRole, not both")
	case wantsAccessKey && given.AccessKeyID == "":
		return c.Errorf(path, "accessKeyId is missing or empty")
	case wantsAccessKey && given.SecretAccessKey == "":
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
	if role.Duration < auth.MinRoleDuration || role.Duration > auth.MaxRoleDuration {
		return c.Errorf(path+".assumeRole.duration", "use from 15m to 12h")
	}
	return c.checkEndpoint(role.Endpoint, path+".assumeRole.endpoint")
}

// mentionsAccessKey reports whether the file has accessKeyId or secretAccessKey below path, even without a value.
func (c *Config) mentionsAccessKey(path string) bool {
	return c.HasKey(path+".accessKeyId") || c.HasKey(path+".secretAccessKey")
}

// checkEndpoint is checkURL for an address that may be empty, or lack its scheme.
func (c *Config) checkEndpoint(endpoint, path string) error {
	if endpoint == "" {
		return nil
	}
	return c.checkURL(auth.WithScheme(endpoint), path)
}

func (c *Config) checkURL(text, path string) error {
	u, err := url.Parse(text)
	if err != nil || !auth.IsServerURL(u) {
		return c.Errorf(path, "expected an address such as https://host:port, without a login or a query")
	}
	return nil
}
