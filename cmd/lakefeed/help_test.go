package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	paths := map[string]bool{}
	eachCommand(rootCommand(io.Discard, io.Discard), func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		// The help of each shell has cobra's own instructions.
		paths[path] = true
		if !strings.Contains(cmd.Example, path+" ") && !strings.HasPrefix(path, "lakefeed completion ") {
			t.Errorf("%s has no example in examples.go", path)
		}
		for line := range strings.Lines(cmd.Example) {
			line, _, _ = strings.Cut(line, " > ")
			words := strings.Fields(line)
			if words[0] == "#" {
				continue
			}
			shown, rest, err := rootCommand(io.Discard, io.Discard).Find(words[1:])
			if err == nil {
				err = errors.Join(shown.ParseFlags(rest), shown.ValidateArgs(shown.Flags().Args()),
					shown.ValidateRequiredFlags())
			}
			if err != nil || words[0] != "lakefeed" || shown.HasSubCommands() {
				t.Errorf("%s: %v", line, err)
			}
		}
	})
	for path := range examples {
		if !paths[path] {
			t.Errorf("there are examples for %s, which is no command", path)
		}
	}
	expectRun(t, "offsets reset --help", 0, "Examples:\n  # Go on")
}

func TestVersionAndSchema(t *testing.T) {
	if got, want := expectRun(t, "--version", 0, "lakefeed ", "go1."), expectRun(t, "version", 0); got != want {
		t.Errorf("--version prints %q, and version %q", got, want)
	}
	expectRun(t, "version --json", 0, `"platform": "`)
	expectRun(t, "schema", 0, `"$schema"`, `"topicPattern"`)
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		expectRun(t, "completion "+shell, 0, "__complete")
	}
	expectRun(t, "completion csh", exitUsage, "csh")
	expectRun(t, "__complete dead", 0, "dead-letters")
	expectRun(t, "__complete demo --format p", 0, "paimon")
	expectRun(t, "__complete offsets reset"+writeConfig(t, t.TempDir(), "127.0.0.1:1", "")+" --pipeline s", 0, "shop")
}
