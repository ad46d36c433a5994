//go:build linux

package rig

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"
)

// Issuer stands in for an identity provider. Its tokens are signed JWTs, which Kafka checks with its own validator.
type Issuer struct{ key *rsa.PrivateKey }

// NewIssuer creates an issuer with a new signing key.
func NewIssuer() *Issuer { return &Issuer{must(rsa.GenerateKey(rand.Reader, 2048))} }

func base64URL(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

func (i *Issuer) keySet() []byte {
	return fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"rig","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`,
		base64URL(i.key.N.Bytes()))
}

// Token returns a token for KafkaUser, which lasts at least as long as life.
func (i *Issuer) Token(life time.Duration) string {
	claims := fmt.Appendf(nil, `{"iss":"rig","aud":"kafka","sub":%q,"iat":%d,"exp":%d}`,
		KafkaUser, time.Now().Add(-time.Hour).Unix(), time.Now().Add(life).Unix()+1)
	body := base64URL([]byte(`{"alg":"RS256","kid":"rig","typ":"JWT"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(body))
	return body + "." + base64URL(must(rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:])))
}

// Endpoint grants tokens to the client KafkaUser with the secret KafkaPassword.
func (i *Issuer) Endpoint(life time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != KafkaUser || secret != KafkaPassword || r.PostFormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, i.Token(life), int(life.Seconds()))
	})
}
