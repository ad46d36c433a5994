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

// JDBC is what a JDBC address says.
type JDBC struct {
	Config
	// CAFile has the certificates to trust, in place of the system's.
	CAFile string
	// CertFile and KeyFile are the client's.
	CertFile, KeyFile string
	// Ignored is set if it has options that mean nothing here.
	Ignored bool
}

// ParseJDBC reads an address. Its errors quote none of it, since it may hold a password.
func ParseJDBC(kind, address string) (j JDBC, err error) {
	rest, found := strings.CutPrefix(strings.TrimSpace(address), "jdbc:")
	rest, query, _ := strings.Cut(rest, "?")
	u, err := url.Parse(rest)
	if !found || err != nil || u.Scheme != kind && (kind != MySQL || u.Scheme != "mariadb") || u.Hostname() == "" || strings.Contains(u.Host, ",") ||
		strings.Contains(rest, "@") || strings.ContainsAny(rest, ";#") || len(u.Path) < 2 {
		return j, fmt.Errorf("expected jdbc:%s://host:port/database, with one host and no login before it", kind)
	}
	j.Config = Config{Kind: kind, Host: u.Hostname(), Database: u.Path[1:]}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	if err != nil {
		return JDBC{}, errors.New("a port is at most 65535")
	}
	j.Port = int(port)

	options := map[string]string{}
	for option := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(option, "=")
		if decoded, err := url.QueryUnescape(value); err == nil {
			value = decoded
		}
		if name != "" {
			options[strings.ToLower(name)] = value
		}
	}
	take := func(name string) string {
		defer delete(options, name)
		return options[name]
	}
	j.Username, j.Password = take("user"), take("password")
	if kind == PostgreSQL {
		j.SearchPath, j.CAFile = take("currentschema"), take("sslrootcert")
		j.CertFile, j.KeyFile = take("sslcert"), take("sslkey")
	}
	err = j.setTLS(take)
	j.Ignored = len(options) > 0
	return j, err
}

// setTLS follows the JDBC drivers, with two exceptions. It checks the host's name whenever it checks the certificate,
// and it checks both at a public address unless an option says otherwise.
func (j *JDBC) setTLS(take func(option string) string) error {
	option := func(name string) string { return strings.ToLower(take(name)) }
	mode, verify := option("sslmode"), option("verifyservercertificate")
	ssl, useSSL, requireSSL := option("ssl"), option("usessl"), option("requiressl")
	switch {
	case mode != "":
	case useSSL == "false":
		mode = "disable"
	case ssl == "true" || verify == "true":
		mode = "verify-full"
	case requireSSL == "true" || useSSL == "true":
		mode, j.VerifyIfPublic = "require", verify != "false"
	default:
		mode, j.VerifyIfPublic = "prefer", verify != "false"
	}
	unverified := j.CAFile == ""
	switch mode {
	case "disable", "disabled":
	case "allow", "prefer", "preferred":
		j.TLS, j.OptionalTLS = &tls.Config{InsecureSkipVerify: unverified}, unverified
	case "require", "required", "trust":
		j.TLS = &tls.Config{InsecureSkipVerify: unverified}
	case "verify-ca", "verify_ca", "verify-full", "verify_identity":
		j.TLS = &tls.Config{}
	default:
		return errors.New("sslmode is one of disable, prefer, require and verify-full")
	}
	return nil
}
