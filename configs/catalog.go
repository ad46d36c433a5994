package configs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Catalog is the server that knows the newest version of each Iceberg table.
type Catalog struct {
	Type string `yaml:"type" required:"true" oneOf:"rest glue hive sql"`
	// URI is a secret because a database's may hold a password.
	URI Secret `yaml:"uri" required:"true" when:"type rest hive sql"`
	TLS *TLS   `yaml:"tls" when:"type rest glue hive"`

	Warehouse         string            `yaml:"warehouse" when:"type rest"`
	Token             Secret            `yaml:"token" when:"type rest"`
	OAuth             *OAuthClient      `yaml:"oauth" when:"type rest"`
	SigV4             string            `yaml:"sigv4" when:"type rest"`
	Headers           map[string]Secret `yaml:"headers" when:"type rest"`
	VendedCredentials bool              `yaml:"vendedCredentials" when:"type rest"`
	Placement         string            `yaml:"placement" oneOf:"catalog warehouse" when:"type rest"`

	Region      string       `yaml:"region" when:"type rest glue"`
	Credentials *Credentials `yaml:"credentials" when:"type rest glue"`
	ID          string       `yaml:"id" when:"type glue"`
	Endpoint    string       `yaml:"endpoint" when:"type glue"`

	LockOnly bool `yaml:"lockOnly" when:"type hive"`

	Name     string `yaml:"name" required:"true" when:"type sql"`
	Password Secret `yaml:"password" when:"type sql"`

	// secretFiles gives the file of each secret that has one, by its path below the catalog.
	secretFiles map[string]string
}

var (
	headerName  = regexp.MustCompile(`^[\w-]+$`)
	headerValue = regexp.MustCompile(`^[\x20-\x7e]+$`)
	metastore   = regexp.MustCompile(`^thrift://([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}/?$`)
)

// String tells catalogs apart, and holds no secret.
func (c *Catalog) String() string {
	address := string(c.URI)
	if u, err := url.Parse(address); c.Type == "sql" && err == nil {
		address = u.Scheme + "://" + u.Host + u.Path
	}
	return strings.Join(strings.Fields(strings.Join([]string{c.Type, "catalog", address, c.Endpoint, c.Region, c.Warehouse, c.ID, c.Name}, " ")), " ")
}

// Current is Config.Current for a path below the catalog, such as oauth.clientSecret.
func (c *Catalog) Current(path string, loaded Secret) func() (string, error) {
	read := (&Config{secretFiles: c.secretFiles}).Current(path, loaded)
	return func() (string, error) {
		secret, err := read()
		return string(secret), err
	}
}

// Metastores returns the host:port of each server of a Hive catalog.
func (c *Catalog) Metastores() (addresses []string) {
	for uri := range strings.SplitSeq(string(c.URI), ",") {
		addresses = append(addresses, strings.Trim(strings.TrimPrefix(strings.TrimSpace(uri), "thrift://"), "/"))
	}
	return addresses
}

// ParseCatalog reads and checks a catalog that a job gives as JSON. Its errors are *Error.
func ParseCatalog(text string) (*Catalog, error) {
	var value any
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	if in.Decode(&value) != nil {
		value = text
	}
	catalog, d := &Catalog{}, decoder{Config: &Config{lines: map[string]int{}, secretFiles: map[string]string{}}}
	if err := d.fill(reflect.ValueOf(catalog).Elem(), nodeOf(value), "catalog", ""); err != nil {
		return nil, err
	}
	return catalog, d.checkCatalog(catalog, "catalog")
}

// nodeOf has a line for every value, because a line is what says that a key was written.
func nodeOf(value any) node {
	n := node{line: 1}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		n.kind = mapNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := nodeOf(value[key])
			child.key = key
			n.children = append(n.children, child)
		}
	case []any:
		n.kind = listNode
		for _, item := range value {
			n.children = append(n.children, nodeOf(item))
		}
	default:
		n.kind, n.text = scalarNode, fmt.Sprint(value)
	}
	return n
}

func (c *Config) checkLakeCatalog(l *Lake, path string) error {
	// The metastore would refuse only the first dead letter, which may come months later.
	hasDashedTable := func(p Pipeline) bool {
		return p.Lake.Catalog == l.Catalog && p.OnError != "stop" && strings.Contains(p.Name, "-")
	}
	switch {
	case l.Catalog == nil:
		return nil
	case l.Format != "iceberg":
		return c.Errorf(path, "only Iceberg tables can be kept in a catalog")
	case l.Catalog.Type == "hive" && slices.ContainsFunc(c.Pipelines, hasDashedTable):
		return c.Errorf(path, "the pipeline's name also names its dead-letter table, in which Hive may refuse a dash; use _ instead")
	}
	return c.checkCatalog(l.Catalog, path)
}

func (c *Config) checkCatalog(k *Catalog, path string) error {
	k.URI, k.secretFiles = Secret(strings.TrimSpace(string(k.URI))), map[string]string{}
	for at, file := range c.secretFiles {
		if key, inside := strings.CutPrefix(at, path+"."); inside {
			k.secretFiles[key] = file
		}
	}
	if _, err := k.TLS.Load(); err != nil {
		return c.Errorf(path+".tls", "%v", err)
	}
	if k.Credentials != nil {
		if err := c.checkCredentials(*k.Credentials, path+".credentials"); err != nil {
			return err
		}
	}
	switch k.Type {
	case "rest":
		return cmp.Or(c.checkURL(string(k.URI), path+".uri"), c.checkREST(k, path))
	case "glue":
		if k.Endpoint != "" && !strings.Contains(k.Endpoint, "://") {
			k.Endpoint = "https://" + k.Endpoint
		}
		return c.checkEndpoint(k.Endpoint, path+".endpoint")
	case "hive":
		for uri := range strings.SplitSeq(string(k.URI), ",") {
			if !metastore.MatchString(strings.TrimSpace(uri)) {
				return c.Errorf(path+".uri", "expected thrift://host:port, or several with commas between them")
			}
		}
	case "sql":
		k.URI = Secret(strings.TrimPrefix(string(k.URI), "jdbc:"))
		// A password with a bare slash would pass for a part of the path, which is shown.
		if u, err := url.Parse(string(k.URI)); err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || strings.Contains(u.Path, "@") {
			return c.Errorf(path+".uri", "expected postgresql://user@host:port/database, with the password under password; no other database is supported")
		}
	}
	return nil
}

func (c *Config) checkREST(k *Catalog, path string) error {
	logins := 0
	for _, given := range []bool{k.Token != "", k.OAuth != nil, k.SigV4 != ""} {
		if given {
			logins++
		}
	}
	switch {
	case logins > 1:
		return c.Errorf(path, "give only one of token, oauth and sigv4")
	case k.Token == "" && c.lines[path+".token"] > 0:
		return c.Errorf(path+".token", "it is empty")
	case k.SigV4 == "" && (k.Region != "" || k.Credentials != nil):
		return c.Errorf(path, "region and credentials are for signing; name the service under sigv4, such as glue, s3tables or execute-api")
	case k.TLS != nil && !strings.HasPrefix(strings.ToLower(string(k.URI)), "https:"):
		return c.Errorf(path+".tls", "it needs a uri that starts with https://")
	}
	for _, name := range slices.Sorted(maps.Keys(k.Headers)) {
		if !headerName.MatchString(name) || !headerValue.MatchString(string(k.Headers[name])) {
			return c.Errorf(path+".headers", "a header has a name of letters, digits and dashes, and a value of printable ASCII")
		} else if logins > 0 && strings.EqualFold(name, "Authorization") {
			return c.Errorf(path+".headers", "token, oauth and sigv4 set Authorization themselves")
		}
	}
	if k.OAuth == nil {
		return nil
	}
	if _, err := k.OAuth.TLS.Load(); err != nil {
		return c.Errorf(path+".oauth.tls", "%v", err)
	}
	return c.checkURL(k.OAuth.TokenURL, path+".oauth.tokenUrl")
}
