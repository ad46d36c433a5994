package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLS is a client's TLS settings. The zero value trusts the system's certificate authorities.
type TLS struct {
	CAFile string
	// CertFile holds the client's certificate and its chain, and the key too unless KeyFile does.
	CertFile           string
	KeyFile            string
	ServerName         string
	InsecureSkipVerify bool
}

// TLSLoader is TLS.Load as a value. A client calls it when it connects, and so follows rotated files.
// It returns nil where TLS is not configured.
type TLSLoader func() (*tls.Config, error)

// Load reads the files. The result reads the client's certificate again at each handshake.
// A nil TLS gives a nil result.
func (t *TLS) Load() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	roots, err := t.loadRoots()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CertFile == "" && t.KeyFile == "" {
		return config, nil
	}
	first, err := t.loadCertificate()
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if current, err := t.loadCertificate(); err == nil {
			return current, nil
		}
		// During a rotation, the new certificate and the old key do not match.
		return first, nil
	}
	return config, nil
}

// loadRoots returns nil, which stands for the system's authorities, if there is no CAFile.
func (t *TLS) loadRoots() (*x509.CertPool, error) {
	if t.CAFile == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("caFile: %s holds no PEM certificate; "+
			"export a Java truststore with keytool -exportcert -rfc", t.CAFile)
	}
	return roots, nil
}

func (t *TLS) loadCertificate() (*tls.Certificate, error) {
	if t.CertFile == "" {
		return nil, errors.New("keyFile needs certFile beside it")
	}
	pair, err := tls.LoadX509KeyPair(t.CertFile, cmp.Or(t.KeyFile, t.CertFile))
	if err != nil {
		return nil, fmt.Errorf("certFile and keyFile: %w; give a certificate and its key as PEM, "+
			"without a passphrase (openssl pkcs12 -nodes converts a key store)", err)
	}
	return &pair, nil
}

// IsUntrusted reports whether a server's certificate failed verification. A retry cannot fix that.
func IsUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}
