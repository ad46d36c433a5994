package configs

import (
	"crypto/tls"

	"lakefeed/connectors/auth"
)

// TLS turns on encryption, also when it is empty. It is auth.TLS with YAML tags.
type TLS struct {
	CAFile             string `yaml:"caFile"`
	CertFile           string `yaml:"certFile"`
	KeyFile            string `yaml:"keyFile"`
	ServerName         string `yaml:"serverName"`
	InsecureSkipVerify bool   `yaml:"insecureSkipVerify"`
}

// Load reads the certificate files. A nil TLS gives a nil result.
func (t *TLS) Load() (*tls.Config, error) { return (*auth.TLS)(t).Load() }
