package batch

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"lakefeed/configs"
)

func loadTLS(t *configs.TLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile == "" {
		return config, nil
	}
	certificates, err := os.ReadFile(t.CAFile)
	if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(certificates) {
		err = fmt.Errorf("%s holds no PEM certificate", t.CAFile)
	}
	return config, err
}
