//go:build realsystem && linux

// Package system tests the lakefeed binary from outside, against real Kafka, a real S3 server, PyIceberg and Spark.
//
// Most tests use one of three fixtures. A mirror (mirror_test.go) is a topic, a table and the pipeline between them.
// The type jobs (batch_test.go) runs batch jobs. A site (site_test.go) stands for a user's machine, on which shipped
// configurations and the guides run. Start reading at mirror_test.go, and then at kill_test.go for a typical test.
//
// Tests that stop a server, or that depend on timing, do not call t.Parallel and so run alone.
package system

import (
	"flag"
	"log"
	"os"
	"testing"

	"lakefeed/test/rig"
)

var (
	seed = flag.Uint64("seed", 1, "seed of the generated streams and of the moments of kills")
	full = flag.Bool("full", false, "also run the tests for which CI has no time")
	env  *rig.Rig
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "lakefeed-system-")
	if err != nil {
		log.Fatal(err)
	}
	env, err = rig.New(dir)
	if err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	env.Close()
	if status != 0 {
		log.Printf("logs, configurations and data remain in %s", dir)
	} else if err := os.RemoveAll(dir); err != nil {
		log.Print(err)
	}
	os.Exit(status)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onlyInFullRun(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("CI has no time for it: make test-system-full runs it")
	}
}

func onEachWarehouse(t *testing.T, test func(*testing.T, *rig.Warehouse)) {
	for _, warehouse := range []*rig.Warehouse{env.OnS3, env.OnDisk} {
		t.Run(warehouse.Catalog, func(t *testing.T) { test(t, warehouse) })
	}
}
