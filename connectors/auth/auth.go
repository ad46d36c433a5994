// Package auth holds what every connector needs to prove who it is, and to trust its server.
//
//   - TLS loads certificate files (tls.go).
//   - OAuthClient gets bearer tokens by the client credentials grant (oauth.go).
//   - Credentials say where a cloud's access keys come from (credentials.go). AWS resolves them with Amazon's
//     SDK (aws.go), and Cloud does so for the other vendors (cloud.go).
//   - Cache renews anything that expires (cache.go).
//
// A failure that may end by itself is marked with retry.Transient. No error quotes a secret.
package auth

import "strings"

// Secret returns a password or token. It is called at each use, because the secret may rotate.
type Secret func() (string, error)

const redacted = "[hidden]"

// Redact removes secrets from text, such as a server's message that repeats the request.
func Redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, redacted)
		}
	}
	return text
}
