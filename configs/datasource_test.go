package configs_test

import (
	"strings"
	"testing"

	"lakefeed/configs"
)

func TestDatasourcesTakeOnlyTheirOwnKeys(t *testing.T) {
	const database = "type: mysql, host: db, database: shop, username: ann"
	for keys, want := range map[string]string{
		database + ", password: hunter2, port: 3307, tls: {serverName: db}":      "",
		"type: postgresql, host: '::1', database: shop, username: ann":           "",
		"type: milvus, endpoint: 'http://db:19530', database: a, token: hunter2": "",
		database + ", bucket: b":   "bucket: a datasource of type mysql takes only host,",
		database + ", port: 70000": "at most 65535",
		"type: mysql, host: 'ann:hunter2@db', database: shop, username: ann":      "one bare name",
		"type: postgresql, host: db, username: ann":                               "database is missing",
		"type: s3, bucket: b, password: hunter2":                                  "type s3 takes only bucket,",
		"type: milvus, token: hunter2":                                            "endpoint is missing",
		"type: milvus, endpoint: db, token: hunter2, username: ann, password: pw": "not both",
	} {
		_, err := configs.Parse("f.yaml", []byte("datasources:\n  d: {"+keys+"}\n"))
		wrongText := err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2"))
		if (err == nil) != (want == "") || wrongText {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
