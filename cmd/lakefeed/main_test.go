package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefeed/connectors/kafka/kafkatest"
)

// expectRun runs a command line, and checks its status and parts of what it prints.
func expectRun(t *testing.T, commandLine string, status int, parts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := run(t.Context(), strings.Fields(commandLine), &stdout, &stderr)
	printed := stdout.String()
	if status != 0 {
		printed = stderr.String()
	}
	for _, part := range append(parts, "") {
		if got != status || !strings.Contains(printed, part) {
			t.Fatalf("%s: status %d, want %d with %q:\n%s%s", commandLine, got, status, part, &stdout, &stderr)
		}
	}
	return printed
}

// writeConfig saves a configuration of one pipeline, with one more line, and returns the flag that names it.
func writeConfig(t *testing.T, dir, broker, more string) string {
	return writeConfigWithLake(t, dir, broker, "", more)
}

// writeConfigWithLake is writeConfig with further keys for the lake section.
func writeConfigWithLake(t *testing.T, dir, broker, lake, more string) string {
	const layout = `pipelines:
  - name: shop
    kafka: {brokers: [%q], topics: [orders]}
    format: json
    onError: deadLetter
    lake: {warehouse: %q, key: [id], %s}
    %s
`
	file := filepath.Join(dir, "lakefeed.yaml")
	text := fmt.Sprintf(layout, broker, filepath.Join(dir, "lake"), lake, more)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return " -c " + file
}

func TestDemoRunsTwice(t *testing.T) {
	warehouse := " --warehouse " + t.TempDir()
	for _, format := range []string{"hudi", "hudi", "iceberg", "iceberg"} {
		expectRun(t, "demo --changes 3000 --format "+format+warehouse, 0, "as many as the source")
	}
	expectRun(t, "table ls"+warehouse, 0, "demo.orders")
}

func TestAnOperatorsDay(t *testing.T) {
	broker := kafkatest.Start(t)
	dir := t.TempDir()
	broker.CreateTopic("orders", 1)
	for _, value := range []string{`{"id":1,"n":1}`, `{"id":2,"n":"\u001b[31m"}`} {
		broker.Produce("orders", 0, kafkatest.Record{Value: []byte(value)})
	}
	config := writeConfig(t, dir, broker.Addrs()[0], "")
	expectRun(t, "check"+config, 0, "refuses overwrites", "2 behind")
	expectRun(t, "stream --until-caught-up"+config, 0)
	expectRun(t, "offsets show --json"+config, 0, `"next": 2`, `"lag": 0`)
	expectRun(t, "table show default.orders"+config, 0, "append", "key")
	expectRun(t, "dead-letters ls --json"+config, 0, `"offset":1`, `"value":"{\"id\":2`)
	if listed := expectRun(t, "dead-letters ls"+config, 0, "column n"); strings.Contains(listed, "\x1b") {
		t.Errorf("a record's text can steer the terminal: %q", listed)
	}
	expectRun(t, "verify"+config, 0, "1 applied", "1 dead-lettered", "are no differences")
	expectRun(t, "dead-letters replay"+config, 0, "0 applied", "1 kept")

	writeConfig(t, dir, broker.Addrs()[0], "columns: {drop: [n]}")
	expectRun(t, "dead-letters replay"+config, 0, "1 applied", "0 kept")
	expectRun(t, "table cat default.orders --json"+config, 0, `{"id":1,"n":1}`, `{"id":2,"n":null}`)
	expectRun(t, "verify"+config, exitFailed, "differences from Kafka: 1")
	expectRun(t, "maintain --json"+config, 0, `"table": "default.orders"`, `"table": "dead_letters.shop"`)
	expectRun(t, "offsets reset --to earliest"+config, 0, "already past the target")
	expectRun(t, "table cat default.other"+config, exitFailed, "default.other")
}

func TestMistakesExitWithTwo(t *testing.T) {
	config := writeConfig(t, t.TempDir(), "127.0.0.1:1", "columns: {types: {n: numbr}}")
	expectRun(t, "stream"+config, exitUsage, "line 7", `unknown type "numbr"`)
	expectRun(t, "stream -c missing.yaml", exitUsage, "missing.yaml")
	expectRun(t, "stream", exitUsage, "-c FILE")
	expectRun(t, "stream --fast", exitUsage, "--fast")
	expectRun(t, "steam", exitUsage, "steam")
}

func TestExamplesAreValid(t *testing.T) {
	for _, name := range []string{"KAFKA_PASSWORD", "S3_KEY", "S3_SECRET"} {
		t.Setenv(name, "x")
	}
	files, _ := filepath.Glob("../../configs/examples/*.yaml")
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		if _, _, err := (&selection{file: file}).load(); err != nil {
			t.Error(err)
		}
	}
}
