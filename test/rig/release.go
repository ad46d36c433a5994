//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildRelease builds the binary of an earlier commit into dir, and returns its path.
func BuildRelease(dir, commit string) (string, error) {
	source := filepath.Join(dir, "release-"+commit)
	if err := os.MkdirAll(source, 0o700); err != nil {
		return "", err
	}
	archive := filepath.Join(source, "source.tar")
	binary := filepath.Join(source, "lakefeed")
	for _, args := range [][]string{
		{"git", "-C", repositoryRoot(), "archive", "--output", archive, commit},
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-o", binary, "./cmd/lakefeed"},
	} {
		command := exec.Command(args[0], args[1:]...)
		command.Dir = source
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build release %s, which needs the repository's history: %v: %w\n%s",
				commit, args, err, output)
		}
	}
	return binary, nil
}
