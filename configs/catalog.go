package configs

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"lakefeed/connectors/auth"
)

// Catalog is the server that knows the newest version of each Iceberg table.
type Catalog struct {
	Type string `yaml:"type" required:"true" oneOf:"rest glue hive sql"`
	// URI is a Secret because the URI of an SQL catalog may hold a password.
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
	headerName   = regexp.MustCompile(`^[\w-]+$`)
	headerValue  = regexp.MustCompile(`^[\x20-\x7e]+$`)
	metastoreURI = regexp.MustCompile(`^thrift://([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}/?$`)
)

// String returns a name that tells catalogs apart and holds no secret.
func (c *Catalog) String() string {
	address := string(c.URI)
	if u, err := url.Parse(address); c.Type == "sql" && err == nil {
		address = u.Scheme + "://" + u.Host + u.Path
	}
	parts := []string{c.Type, "catalog", address, c.Endpoint, c.Region, c.Warehouse, c.ID, c.Name}
	words := strings.Fields(strings.Join(parts, " "))
	return strings.Join(words, " ")
}

// SecretReader is Config.SecretReader for a path below the catalog, such as oauth.clientSecret.
func (c *Catalog) SecretReader(path string, loaded Secret) auth.Secret {
	return newSecretReader(c.secretFiles[path], loaded)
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
		value = text // the decoder then says what it expected instead
	}
	catalog := &Catalog{}
	d := decoder{Config: &Config{lines: map[string]int{}, secretFiles: map[string]string{}}}
	if err := d.fill(reflect.ValueOf(catalog).Elem(), nodeOf(value), "catalog", ""); err != nil {
		return nil, err
	}
	return catalog, d.checkAndFillCatalog(catalog, "catalog")
}

// nodeOf turns JSON into the tree that YAML gives. Every node is on line 1, because line 0 means an absent key.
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
		n.kind = scalarNode
		n.text = fmt.Sprint(value)
	}
	return n
}

// checkAndFillLakeCatalog is checkAndFillCatalog for a pipeline. It first checks that the pipeline may have a catalog.
func (c *Config) checkAndFillLakeCatalog(l *Lake, path string) error {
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
		return c.Errorf(path,
			"the pipeline's name also names its dead-letter table, in which Hive may refuse a dash; use _ instead")
	}
	return c.checkAndFillCatalog(l.Catalog, path)
}

// checkAndFillCatalog checks a catalog, normalises its addresses, and notes which of its secrets have files.
func (c *Config) checkAndFillCatalog(catalog *Catalog, path string) error {
	catalog.URI = Secret(strings.TrimSpace(string(catalog.URI)))
	catalog.secretFiles = map[string]string{}
	for secretPath, file := range c.secretFiles {
		if key, inside := strings.CutPrefix(secretPath, path+"."); inside {
			catalog.secretFiles[key] = file
		}
	}
	if _, err := catalog.TLS.Load(); err != nil {
		return c.Errorf(path+".tls", "%v", err)
	}
	if catalog.Credentials != nil {
		if err := c.checkCredentials(*catalog.Credentials, path+".credentials"); err != nil {
			return err
		}
	}
	switch catalog.Type {
	case "rest":
		return c.checkREST(catalog, path)
	case "glue":
		catalog.Endpoint = auth.WithScheme(catalog.Endpoint)
		return c.checkEndpoint(catalog.Endpoint, path+".endpoint")
	case "hive":
		return c.checkMetastoreURIs(string(catalog.URI), path+".uri")
	case "sql":
		catalog.URI = Secret(strings.TrimPrefix(string(catalog.URI), "jdbc:"))
		return c.checkPostgresURI(string(catalog.URI), path+".uri")
	}
	return nil
}

func (c *Config) checkMetastoreURIs(list, path string) error {
	for uri := range strings.SplitSeq(list, ",") {
		if !metastoreURI.MatchString(strings.TrimSpace(uri)) {
			return c.Errorf(path, "expected thrift://host:port, or several with commas between them")
		}
	}
	return nil
}

func (c *Config) checkPostgresURI(uri, path string) error {
	u, err := url.Parse(uri)
	isPostgres := err == nil && (u.Scheme == "postgres" || u.Scheme == "postgresql")
	// A password with a bare slash would be read as a part of the path, which messages show.
	if !isPostgres || strings.Contains(u.Path, "@") {
		return c.Errorf(path, "expected postgresql://user@host:port/database, with the password under password; "+
			"no other database is supported")
	}
	return nil
}

// loginCount counts the kinds of login that a REST catalog has been given.
func (c *Catalog) loginCount() int {
	count := 0
	for _, given := range []bool{c.Token != "", c.OAuth != nil, c.SigV4 != ""} {
		if given {
			count++
		}
	}
	return count
}

func (c *Config) checkREST(catalog *Catalog, path string) error {
	if err := c.checkURL(string(catalog.URI), path+".uri"); err != nil {
		return err
	}
	switch {
	case catalog.loginCount() > 1:
		return c.Errorf(path, "give only one of token, oauth and sigv4")
	case catalog.Token == "" && c.HasKey(path+".token"):
		return c.Errorf(path+".token", "it is empty")
	case catalog.SigV4 == "" && (catalog.Region != "" || catalog.Credentials != nil):
		return c.Errorf(path, "region and credentials are for signing; "+
			"name the service under sigv4, such as glue, s3tables or execute-api")
	case catalog.TLS != nil && !strings.HasPrefix(strings.ToLower(string(catalog.URI)), "https:"):
		return c.Errorf(path+".tls", "it needs a uri that starts with https://")
	}
	if err := c.checkHeaders(catalog, path+".headers"); err != nil {
		return err
	}
	if catalog.OAuth == nil {
		return nil
	}
	if _, err := catalog.OAuth.TLS.Load(); err != nil {
		return c.Errorf(path+".oauth.tls", "%v", err)
	}
	return c.checkURL(catalog.OAuth.TokenURL, path+".oauth.tokenUrl")
}

func (c *Config) checkHeaders(catalog *Catalog, path string) error {
	for _, name := range slices.Sorted(maps.Keys(catalog.Headers)) {
		if !headerName.MatchString(name) || !headerValue.MatchString(string(catalog.Headers[name])) {
			return c.Errorf(path, "a header has a name of letters, digits and dashes, and a value of printable ASCII")
		}
		if catalog.loginCount() > 0 && strings.EqualFold(name, "Authorization") {
			return c.Errorf(path, "token, oauth and sigv4 set Authorization themselves")
		}
	}
	return nil
}
