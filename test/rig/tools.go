//go:build linux

// Package rig runs real servers, outside readers and the lakefeed binary on loopback, for the real-system tests and
// the benchmark. test/tools/install installs what it starts, each in a folder that is called a tool.
//
// An outside reader is another project's engine, such as PyIceberg or Spark, that reads what lakefeed wrote. Start
// reading at New, which starts Kafka and S3, and then at Reader. Every child is a Process, which logs to a file.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Tool returns the folder of an installed tool.
func Tool(name string) (string, error) {
	dir := toolPath(name)
	if _, err := os.Stat(dir + ".installed"); err != nil {
		return "", fmt.Errorf("%s is not installed: run test/tools/install system bench", dir)
	}
	return dir, nil
}

func toolPath(name string) string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return filepath.Join(cmp.Or(os.Getenv("LAKEFEED_TOOLS"), filepath.Join(cache, "lakefeed-tools")), name)
}

func repositoryRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}
