package configs_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"lakefeed/configs"
)

func withCatalog(catalog string) string { return clean + "      catalog: " + catalog + "\n" }

func TestCatalogMistakesAreRefusedWithoutTheirSecrets(t *testing.T) {
	for _, c := range []struct{ catalog, want string }{
		{`{type: nessie}`, "rest, glue, hive, sql"},
		{`{type: rest}`, "uri is missing"},
		{`{type: glue, uri: "http://a"}`, "only for the type rest, hive, sql"},
		{`{type: hive, uri: "a:9083"}`, "thrift://host:port"},
		{`{type: sql, uri: "postgres://a"}`, "name is missing"},
		{`{type: sql, name: a, uri: "mysql://u:hunter2@a/b"}`, "no other database"},
		{`{type: sql, name: a, uri: "postgresql://u:1/hunter2@a/b"}`, "under password"},
		{`{type: rest, uri: "https://u:hunter2@a"}`, "without a login"},
		{`{type: rest, uri: "https://a", token: ""}`, "it is empty"},
		{`{type: rest, uri: "https://a", token: hunter2, sigv4: glue}`, "only one of"},
		{`{type: rest, uri: "https://a", region: eu-west-1}`, "sigv4"},
		{`{type: rest, uri: "http://a", tls: true}`, "https://"},
		{`{type: rest, uri: "https://a", tls: {caFile: /nowhere}}`, "caFile"},
		{`{type: rest, uri: "https://a", headers: {X-Key: "hunter2\r\nHost: b"}}`, "printable"},
		{`{type: rest, uri: "https://a", token: a, headers: {authorization: hunter2}}`, "themselves"},
		{`{type: glue, credentials: {secretAccessKey: hunter2}}`, "accessKeyId"},
		{"{type: glue}\n      format: paimon", "only Iceberg"},
	} {
		_, err := configs.Parse("f.yaml", []byte(withCatalog(c.catalog)))
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "line 10") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want line 10 and %q", c.catalog, err, c.want)
		}
	}
}

func TestHiveRefusesADashInTheDeadLetterTableAtOnce(t *testing.T) {
	text := strings.Replace(withCatalog(`{type: hive, uri: "thrift://a:1"}`), "shop", "my-shop", 1)
	if _, err := configs.Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "dash") {
		t.Fatalf("got %v", err)
	}
	parse(t, text+"    onError: stop\n")
}

func TestAJobsCatalogIsAPipelines(t *testing.T) {
	for _, c := range []struct{ text, shown string }{
		{`{"type": "glue", "id": 123456789012, "region": "eu-west-1"}`, "glue catalog eu-west-1 123456789012"},
		{
			`{"type": "sql", "name": "main", "uri": "jdbc:postgresql://u:hunter2@a/b?password=hunter2"}`,
			"sql catalog postgresql://a/b main",
		},
		{
			`{"type": "hive", "uri": "thrift://a:1,thrift://b:2", "tls": true, "lockOnly": true}`,
			"hive catalog thrift://a:1,thrift://b:2",
		},
		{
			`{"type": "REST", "uri": "https://a", ` +
				`"oauth": {"tokenUrl": "https://b", "clientId": "c", "clientSecret": "d", "scope": ["e"]}}`,
			"rest catalog https://a",
		},
	} {
		got, err := configs.ParseCatalog(c.text)
		want := parse(t, withCatalog(c.text)).Pipelines[0].Lake.Catalog
		if err != nil || !reflect.DeepEqual(got, want) || got.String() != c.shown {
			t.Errorf("%s: got %v, %v; want %s", c.text, got, err, c.shown)
		}
	}
}

func TestACatalogsSecretFollowsItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	var current func() (string, error)
	for _, token := range []string{"first", "second"} {
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if current == nil {
			text := withCatalog(`{type: rest, uri: "https://a", token: {file: ` + file + `}}`)
			catalog := parse(t, text).Pipelines[0].Lake.Catalog
			current = catalog.SecretReader("token", catalog.Token)
		}
		if got, err := current(); got != token {
			t.Fatalf("got %q, %v; want %s", got, err, token)
		}
	}
}

func FuzzParseCatalog(f *testing.F) {
	f.Add(`{"type": "hive", "uri": "thrift://a:1, thrift://[::1]:2/", "lockOnly": true}`)
	f.Add(`{"type": "rest", "uri": "https://a", "headers": {"a": 1}, "oauth": {"scope": [null, {}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "file") || strings.Contains(text, `\u`) {
			t.Skip("it could name a file")
		}
		catalog, err := configs.ParseCatalog(text)
		if err == nil && !strings.HasPrefix(catalog.String(), catalog.Type+" catalog") {
			t.Fatalf("got %s", catalog)
		}
	})
}
