package configs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefeed/configs"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withSASL(sasl string) string {
	return strings.Replace(clean, "      topics", "      sasl: {"+sasl+"}\n      topics", 1)
}

func TestSecretsComeFromFilesAndFollowThem(t *testing.T) {
	file := writeFile(t, " first \r\n")
	config := parse(t, withSASL("mechanism: plain, username: u, password: {file: "+file+"}")+
		"datasources:\n  a: {type: s3, bucket: b, credentials: {accessKeyId: id, secretAccessKey: {file: "+file+"}}}\n")
	password := config.Pipelines[0].Kafka.SASL.Password
	if key := config.Datasources["a"].Credentials.SecretAccessKey; password != " first " || key != password {
		t.Fatalf("got %q and %q", string(password), string(key))
	}
	if err := os.Rename(writeFile(t, "second"), file); err != nil {
		t.Fatal(err)
	}
	if got, err := config.SecretReader("pipelines[0].kafka.sasl.password", password)(); got != "second" || err != nil {
		t.Errorf("got %q, %v after a rotation", got, err)
	}
	if got, err := config.SecretReader("datasources.a.credentials.accessKeyId", "id")(); got != "id" || err != nil {
		t.Errorf("got %q, %v for a secret without a file", got, err)
	}
}

func TestBadLoginsAreExplained(t *testing.T) {
	const plain = "mechanism: plain, username: u, password: "
	for _, c := range []struct{ sasl, want string }{
		{plain + "{file: missing}", "line 5: pipelines[0].kafka.sasl.password: cannot read the secret: open missing"},
		{plain + "{file: " + writeFile(t, "\n") + "}", "is empty"},
		{plain + "{file: " + writeFile(t, strings.Repeat("x", 70000)) + "}", "limit of 64 KiB"},
		{plain + "{hunter2: x}", "{file: PATH}"},
		{plain + "p, aws: {region: r}", "sasl.aws: it is only for the mechanism aws-msk-iam"},
		{"mechanism: oauthbearer", "either token"},
		{"mechanism: oauthbearer, token: t, extensions: {auth: x}", "other than auth"},
		{`mechanism: oauthbearer, token: t, extensions: {a: "x\x01auth=y"}`, "printable ASCII"},
		{"mechanism: oauthbearer, oauth: {tokenUrl: x, clientId: a}", "clientSecret is missing"},
		{"mechanism: aws-msk-iam", "tls: true"},
		{"mechanism: aws-msk-iam, aws: {accessKeyId: ''}}\n      tls: {", "accessKeyId is missing or empty"},
		{"mechanism: aws-msk-iam, aws: {accessKeyId: hunter2}}\n      tls: {", "secretAccessKey is missing"},
	} {
		_, err := configs.Parse("f.yaml", []byte(withSASL(c.sasl)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %s: got %v, want %s", c.sasl, err, c.want)
		}
	}
}

func TestBadCertificateFilesAreExplained(t *testing.T) {
	junk := writeFile(t, "junk")
	for want, settings := range map[string]configs.TLS{
		"keytool":        {CAFile: junk},
		"needs certFile": {KeyFile: junk},
		"as PEM":         {CertFile: junk},
		"no such file":   {CertFile: junk, KeyFile: "missing"},
	} {
		if _, err := settings.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
