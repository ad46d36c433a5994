package database

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// JDBC is a parsed JDBC address.
type JDBC struct {
	Config
	// CAFile has the certificates to trust, in place of the system's.
	CAFile string
	// CertFile and KeyFile hold the client's certificate.
	CertFile, KeyFile string
	// Ignored says that the address has options which lakefeed does not use.
	Ignored bool
}

// ParseJDBC reads an address. Its errors quote none of it, since it may hold a password.
func ParseJDBC(kind, address string) (JDBC, error) {
	location, query, _ := strings.Cut(strings.TrimSpace(address), "?")
	config, err := parseJDBCLocation(kind, location)
	if err != nil {
		return JDBC{}, err
	}
	j := JDBC{Config: config}
	options := parseJDBCOptions(query)
	j.Username = options.take("user")
	j.Password = options.take("password")
	if kind == PostgreSQL {
		j.SearchPath = options.take("currentschema")
		j.CAFile = options.take("sslrootcert")
		j.CertFile = options.take("sslcert")
		j.KeyFile = options.take("sslkey")
	}
	err = j.setTLS(options)
	j.Ignored = len(options) > 0
	return j, err
}

// parseJDBCLocation reads the part of an address before its options.
func parseJDBCLocation(kind, location string) (Config, error) {
	errSyntax := fmt.Errorf("expected jdbc:%s://host:port/database, with one host and no login before it", kind)
	location, hasPrefix := strings.CutPrefix(location, "jdbc:")
	u, err := url.Parse(location)
	if !hasPrefix || err != nil || strings.ContainsAny(location, "@;#") {
		return Config{}, errSyntax
	}
	hasScheme := u.Scheme == kind || (kind == MySQL && u.Scheme == "mariadb")
	hasOneHost := u.Hostname() != "" && !strings.Contains(u.Host, ",")
	database := strings.TrimPrefix(u.Path, "/")
	if !hasScheme || !hasOneHost || database == "" {
		return Config{}, errSyntax
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	if err != nil {
		return Config{}, errors.New("a port is at most 65535")
	}
	return Config{Kind: kind, Host: u.Hostname(), Port: int(port), Database: database}, nil
}

// jdbcOptions holds the options that have not been used yet, by their names in lower case.
type jdbcOptions map[string]string

// parseJDBCOptions is more lenient than url.ParseQuery: a value that is not validly escaped is taken as it is.
func parseJDBCOptions(query string) jdbcOptions {
	options := jdbcOptions{}
	for option := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(option, "=")
		if decoded, err := url.QueryUnescape(value); err == nil {
			value = decoded
		}
		if name != "" {
			options[strings.ToLower(name)] = value
		}
	}
	return options
}

// take removes an option and returns its value, or "" if it is absent.
func (o jdbcOptions) take(name string) string {
	value := o[name]
	delete(o, name)
	return value
}

// setTLS follows the JDBC drivers, with two exceptions. It checks the host's name whenever it checks the certificate,
// and it checks both at a public address unless an option says otherwise.
func (j *JDBC) setTLS(options jdbcOptions) error {
	mode := strings.ToLower(options.take("sslmode"))
	// These are the drivers' older options, which sslmode overrides.
	verify := strings.ToLower(options.take("verifyservercertificate"))
	ssl := strings.ToLower(options.take("ssl"))
	useSSL := strings.ToLower(options.take("usessl"))
	requireSSL := strings.ToLower(options.take("requiressl"))
	switch {
	case mode != "":
	case useSSL == "false":
		mode = "disable"
	case ssl == "true" || verify == "true":
		mode = "verify-full"
	case requireSSL == "true" || useSSL == "true":
		mode = "require"
		j.VerifyIfPublic = verify != "false"
	default:
		mode = "prefer"
		j.VerifyIfPublic = verify != "false"
	}

	unverified := j.CAFile == ""
	switch mode {
	case "disable", "disabled":
	case "allow", "prefer", "preferred":
		j.TLS = &tls.Config{InsecureSkipVerify: unverified}
		j.OptionalTLS = unverified
	case "require", "required", "trust":
		j.TLS = &tls.Config{InsecureSkipVerify: unverified}
	case "verify-ca", "verify_ca", "verify-full", "verify_identity":
		j.TLS = &tls.Config{}
	default:
		return errors.New("sslmode is one of disable, prefer, require and verify-full")
	}
	return nil
}
