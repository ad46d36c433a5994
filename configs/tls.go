package configs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLS turns on encryption, also when it is empty.
type TLS struct {
	CAFile string `yaml:"caFile"`
	// CertFile holds the client's certificate and its chain, and the key too unless KeyFile does.
	CertFile           string `yaml:"certFile"`
	KeyFile            string `yaml:"keyFile"`
	ServerName         string `yaml:"serverName"`
	InsecureSkipVerify bool   `yaml:"insecureSkipVerify"`
}

// Load reads the files as they are now. The result reads the client's certificate again at each handshake. It is nil for nil.
func (t *TLS) Load() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		certificates, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("caFile: %s holds no PEM certificate; export a Java truststore with keytool -exportcert -rfc", t.CAFile)
		}
	}
	if t.CertFile == "" && t.KeyFile == "" {
		return config, nil
	}
	good, err := t.certificate()
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		// Between the replacement of one file and that of the other, the two do not match.
		if newer, err := t.certificate(); err == nil {
			return newer, nil
		}
		return good, nil
	}
	return config, nil
}

func (t *TLS) certificate() (*tls.Certificate, error) {
	if t.CertFile == "" {
		return nil, errors.New("keyFile needs certFile beside it")
	}
	keyFile := t.KeyFile
	if keyFile == "" {
		keyFile = t.CertFile
	}
	pair, err := tls.LoadX509KeyPair(t.CertFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("certFile and keyFile: %w; give a certificate and its key as PEM, without a passphrase (openssl pkcs12 -nodes converts a key store)", err)
	}
	return &pair, nil
}
