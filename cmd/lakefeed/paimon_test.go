package main

import (
	"os"
	"path/filepath"
	"testing"

	"lakefeed/connectors/kafka/kafkatest"
)

func TestDemosOfTwoFormatsShareAWarehouse(t *testing.T) {
	dir := t.TempDir()
	saved := t.TempDir()
	warehouse := " --warehouse " + dir
	for range 2 {
		expectRun(t, "demo --format paimon --changes 3000"+warehouse, 0, "as many as the source", "(paimon)")
	}
	expectRun(t, "table show demo.orders"+warehouse, 0, "demo.db/orders", "partitioned by region")
	if err := os.CopyFS(saved, os.DirFS(filepath.Join(dir, "demo.db"))); err != nil {
		t.Fatal(err)
	}
	// A demo replaces an earlier one of any format, so the Paimon table is put back.
	expectRun(t, "demo --changes 10"+warehouse, 0, "(iceberg")
	if err := os.CopyFS(filepath.Join(dir, "demo.db"), os.DirFS(saved)); err != nil {
		t.Fatal(err)
	}
	expectRun(t, "table cat demo.orders"+warehouse, exitUsage, "--format")
	expectRun(t, "table show demo.orders --format paimon"+warehouse, 0, "(paimon)")
	expectRun(t, "demo --format delta"+warehouse, exitUsage, "paimon")
}

func TestAnOperatorsDayWithPaimon(t *testing.T) {
	broker := kafkatest.Start(t)
	dir := t.TempDir()
	broker.CreateTopic("orders", 1)
	for _, value := range []string{`{"id":1,"n":1}`, `{"id":2,"n":"x"}`} {
		broker.Produce("orders", 0, kafkatest.Record{Value: []byte(value)})
	}
	const lake = "format: paimon, paimon: {bucket: 2}"
	config := writeConfigWithLake(t, dir, broker.Addrs()[0], lake, "")
	expectRun(t, "stream --until-caught-up"+config, 0)
	expectRun(t, "offsets show --json"+config, 0, `"next": 2`, `"lag": 0`)
	expectRun(t, "dead-letters ls"+config, 0, "column n")
	expectRun(t, "verify"+config, 0, "1 applied", "1 dead-lettered", "are no differences")

	writeConfigWithLake(t, dir, broker.Addrs()[0], lake, "columns: {drop: [n]}")
	expectRun(t, "dead-letters replay"+config, 0, "1 applied", "0 kept")
	expectRun(t, "table cat default.orders --json"+config, 0, `{"id":1,"n":1}`, `{"id":2,"n":null}`)
	expectRun(t, "offsets reset --to earliest --rewind"+config, 0)
	expectRun(t, "offsets show --json"+config, 0, `"lag": 2`)

	writeConfigWithLake(t, dir, broker.Addrs()[0], "format: paimon, paimon: {bucket: 3}", "")
	expectRun(t, "stream --until-caught-up"+config, exitFailed, "option bucket is 2")
}

func TestPaimonMistakesAreFoundAtStart(t *testing.T) {
	for want, c := range map[string][2]string{
		"own value":        {"format: paimon, partitionBy: [day(at)]", ""},
		"Iceberg tables":   {"format: paimon", "tables: {overrides: [{match: '*', deletes: vectors}]}"},
		"file.compression": {"format: paimon, paimon: {file.compression: lz4}", ""},
		"needs format":     {"paimon: {bucket: 2}", ""},
	} {
		expectRun(t, "stream"+writeConfigWithLake(t, t.TempDir(), "127.0.0.1:1", c[0], c[1]), exitUsage, "line", want)
	}
}
