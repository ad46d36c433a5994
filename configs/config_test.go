package configs_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"lakefeed/configs"
)

const clean = `pipelines:
  - name: shop
    kafka:
      brokers: ["a:9092", "b:9092"]
      topics: [orders]
    format: debezium
    lake:
      warehouse: ./lake
      partitionBy: [region, "bucket(4, id)"]
`

func parse(t *testing.T, text string) *configs.Config {
	t.Helper()
	config, err := configs.Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestDefaults(t *testing.T) {
	config := parse(t, clean)
	p := config.Pipelines[0]
	if config.Memory != 512<<20 || p.Commit.Interval != 10*time.Second ||
		p.Kafka.Group != "lakefeed-shop" || p.OnError != "" || p.Kafka.TLS != nil {
		t.Fatalf("got %+v", config)
	}
}

func TestSpellingsOfOneFile(t *testing.T) {
	t.Setenv("BROKERS", "a:9092,b:9092")
	want := parse(t, clean).Pipelines
	for _, change := range [][2]string{
		{"\n", "\r\n"},
		{"pipelines:", "\ufeff---\n# ${UNSET}\n\npipelines:"},
		{"debezium", "Debezium"},
		{"[orders]", "orders"},
		{`["a:9092", "b:9092"]`, "a:9092, b:9092"},
		{`["a:9092", "b:9092"]`, "[${BROKERS}]"},
		{`"bucket(4, id)"`, "bucket(4, id)"},
		{"./lake", "${UNSET:-./lake}"},
		{"warehouse: ./lake", "<<: &shared {warehouse: ./lake}"},
		{"topics:", "tls: false\n      topics:"},
	} {
		got := parse(t, strings.ReplaceAll(clean, change[0], change[1])).Pipelines
		if !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %+v", change[1], got)
		}
	}
}

func TestErrorsNameTheLineAndTheFix(t *testing.T) {
	for _, c := range [][3]string{
		{"topics:", "topic:", `line 5: pipelines[0].kafka: unknown key "topic"; did you mean topics?`},
		{"partitionBy", "partition_by", "did you mean partitionBy?"},
		{"debezium", "protobuf", `line 6: pipelines[0].format: "protobuf" is not supported; use json,`},
		{"debezium", "avro", "needs schemaRegistry"},
		{"    format: debezium\n", "", "line 2: pipelines[0]: format is missing"},
		{"./lake", "${UNSET}", "line 8: pipelines[0].lake.warehouse: the environment variable UNSET is not set"},
		{
			"./lake", "./lake\n      hudi: {version: 8}",
			"line 9: pipelines[0].lake.hudi.version: 8 is not supported; use 5 or 6",
		},
		{"./lake", "./lake\n      hudi: {buckets: 0}", `"0" is not a whole number above 0`},
		{"./lake", "hdfs://x", "hdfs:// is not supported"},
		{`"b:9092"`, "b", "line 4: pipelines[0].kafka.brokers[1]: expected host:port"},
		{"[orders]", `["orders.*"]`, "topicPattern"},
		{
			"    lake:", "    commit: {interval: 10}\n    lake:",
			`line 7: pipelines[0].commit.interval: "10" is not a length of time`,
		},
		{"    lake:", "    columns: {types: {a: decimal(10,2)}}\n    lake:", "quote a value that has a comma"},
		{"    format", "\tformat", "line 6: not valid YAML"},
		{"pipelines:", "memory: 512\npipelines:", "line 1: memory: 512 bytes is too little"},
		{"[orders]", strings.Repeat("[", 10000), "nested more than 32 deep"},
	} {
		_, err := configs.Parse("f.yaml", []byte(strings.Replace(clean, c[0], c[1], 1)))
		if _, ok := errors.AsType[*configs.Error](err); !ok || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %.40q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestSecretsStayTextAndHidden(t *testing.T) {
	const secret = "hunter2: #{[,\"\n"
	t.Setenv("PASSWORD", secret)
	login := func(password string) string {
		sasl := "      sasl: {mechanism: PLAIN, username: u, " + password + "}\n"
		return strings.Replace(clean, "      topics", sasl+"      topics", 1)
	}
	sasl := parse(t, login("password: ${PASSWORD}")).Pipelines[0].Kafka.SASL
	if string(sasl.Password) != secret || strings.Contains(fmt.Sprintf("%v %#v", sasl, sasl), "hunter2") {
		t.Fatalf("got %q, printed as %v", string(sasl.Password), sasl)
	}
	for _, bad := range []string{
		"password: a,hunter2", "password: [hunter2]", `password: "hunter2`,
		"password: *hunter2", "password: !hunter2 x",
	} {
		_, err := configs.Parse("f.yaml", []byte(login(bad)))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %s: got %v", bad, err)
		}
	}
}

func TestWarehouseBorrowsItsDatasource(t *testing.T) {
	text := strings.Replace(clean, "./lake", "s3://b/p", 1) +
		"datasources:\n  files: {type: s3, bucket: b, region: r}\n"
	if got := parse(t, text).Pipelines[0].Lake.Store.Region; got != "r" {
		t.Fatalf("got region %q", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("a: &x [1, {b: *x}]\n<<: *x\n? c\n: |\n  ${D:-e}")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := configs.Parse("f.yaml", []byte(text))
		if _, ok := errors.AsType[*configs.Error](err); err != nil && !ok {
			t.Fatalf("got %T", err)
		}
	})
}
