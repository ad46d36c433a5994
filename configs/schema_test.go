package configs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"lakefeed/configs"
)

func validator(t *testing.T) func(text string) error {
	encoded, err := json.Marshal(configs.Schema())
	document, parseErr := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, parseErr, compiler.AddResource("schema.json", document)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	return func(text string) error {
		encoded, err := yaml.YAMLToJSON([]byte(text))
		value, parseErr := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		if err := errors.Join(err, parseErr); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		return schema.Validate(value)
	}
}

func TestSchemaAcceptsTheExamples(t *testing.T) {
	validate := validator(t)
	examples, _ := filepath.Glob("examples/*.yaml")
	logins, _ := filepath.Glob("examples/*/*.yaml")
	deployed, _ := filepath.Glob("../deploy/*/lakefeed.yaml")
	if len(examples) == 0 || len(deployed) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range slices.Concat(examples, logins, deployed) {
		text, err := os.ReadFile(file)
		if err := errors.Join(err, validate(string(text))); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	t.Setenv("WORD", "plain")
	t.Setenv("FILE", writeFile(t, "secret"))
	validate := validator(t)
	// A change adds a line at the depth of its dots, or replaces what stands before =>.
	anchors := []string{"pipelines:", "    format:", "      topics:"}
	for good, changes := range map[bool][]string{
		true: {
			"debezium=>DEBEZIUM",
			"[orders]=>orders",
			"[orders]=>[7]",
			"memory: 1.5 gb",
			"memory: 268435456",
			"memory:",
			"memory: ${UNSET:-1GiB}",
			"datasources: {a: {type: s3, bucket: b, pathStyle: yes}}",
			".commit: {interval: 1h 30m}",
			".commit:",
			".maintenance: {enabled: Off}",
			".tables: {rename: {a: b}, overrides: [{match: a, columns: {drop: x}}]}",
			"..tls: true",
			"..tls:",
			"..tls: {certFile: a, keyFile: b}",
			"..startAt: Latest",
			"..startAt: 2026-01-31",
			"..startAt: 2026-01-31T08:00:00+08:00",
			"./lake=>./lake\n      hudi: {buckets: '8'}",
			"..sasl: {mechanism: PLAIN, username: u, password: 1234}",
			`..sasl: {mechanism: "${WORD}", username: u, password: {file: "${FILE}"}}`,
			"..sasl: {mechanism: oauthbearer, token: t, username: null}",
		},
		false: {
			"debezium=>protobuf",
			"debezium=>",
			"name: shop=>name: ''",
			"name: shop=>name: [a]",
			"topics:=>topic:",
			`["a:9092", "b:9092"]=>[]`,
			"[orders]=>[orders, '']",
			"[orders]=>{a: b}",
			"      warehouse: ./lake\n=>",
			"  - name=>    name",
			"pipeline: []",
			"memory: lots",
			"memory: 0",
			"memory: 1,5GiB",
			"datasources: {a: {bucket: b}}",
			"datasources: {a: }",
			"datasources: [a]",
			".commit: {interval: 10}",
			".commit: {interval: -1s}",
			".commit: 10s",
			".maintenance: {enabled: maybe}",
			".tables: {rename: [a]}",
			".tables: {overrides: [{table: a}]}",
			"..tls: 1",
			"..tls: {cert: a}",
			"..startAt: yesterday",
			"..startAt: '2026-01-31 08:00:00'",
			"./lake=>./lake\n      hudi: {buckets: 0}",
			"./lake=>./lake\n      hudi: {buckets: 1.5}",
			"..sasl: {mechanism: plain, username: u}",
			"..sasl: {mechanism: plain, username: u, password: ''}",
			"..sasl: {mechanism: gssapi}",
			"..sasl: {mechanism: plain, username: u, password: {path: a}}",
			"..sasl: {mechanism: plain, username: u, password: p, token: t}",
			"..sasl: {mechanism: oauthbearer, oauth: {clientId: a}}",
			"..sasl: {mechanism: OAuthBearer, token: t, username: u}",
		},
	} {
		for _, change := range changes {
			old, replacement, replaces := strings.Cut(change, "=>")
			if !replaces {
				line := strings.TrimLeft(change, ".")
				old = anchors[len(change)-len(line)]
				replacement = old[:len(old)-len(strings.TrimSpace(old))] + line + "\n" + old
			}
			text := strings.Replace(clean, old, replacement, 1)
			_, loaded := configs.Parse("f.yaml", []byte(text))
			if validated := validate(text); (loaded == nil) != good || (validated == nil) != good {
				t.Errorf("%s: the loader says %v, and the schema %v", change, loaded, validated)
			}
		}
	}
}
