package mutants

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var run = flag.Bool("mutants", false, "build each mutant and simulate it, which takes minutes")

// mutant is the source with one rule removed.
type mutant struct{ rule, file, text, replacement string }

var mutants = []mutant{
	{
		"a table skips the records that it has", "stream/view.go",
		"Applied: t.applied[p].Next", "Applied: 0",
	},
	{
		"a table that is gone is read again from the start", "checkpoint/resume.go",
		"r.readAgain = true", "",
	},
	{
		"reading goes back to a table that was rolled back", "checkpoint/resume.go",
		"rolledBack := stored.Next < expected", "rolledBack := false",
	},
	{
		"a halted table holds the low mark back", "checkpoint/progress.go",
		"low[p] = haltedAt", "",
	},
	{
		"reading again moves no offset back", "checkpoint/progress.go",
		"hasOffset && at.Next > entry.Next", "hasOffset && at.Next != entry.Next",
	},
	{
		"a commit builds on the stored offsets", "checkpoint/move.go",
		"current[p] != m.From[p]", "false",
	},
	{
		"the low mark waits for every table", "stream/committer.go",
		"committedCut < table.cut", "committedCut < 0",
	},
}

var failedSeed = regexp.MustCompile(`--- FAIL: TestSimulation/\w+/\d+`)

func TestTheSimulationFailsWithoutEachRule(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.rule, func(t *testing.T) {
			overlay := m.writeOverlay(t)
			if !*run {
				return // writeOverlay has checked that the mutant still applies
			}
			command := exec.Command("go", "test", "-vet=off", "-overlay", overlay, "./stream",
				"-run", "TestSimulation/hudi", "-pipeline-seeds", "150")
			command.Dir = "../.."
			output, _ := command.CombinedOutput()
			failures := len(failedSeed.FindAll(output, -1))
			if failures == 0 {
				t.Fatalf("no seed fails:\n%s", output)
			}
			t.Logf("%d of 150 seeds fail", failures)
		})
	}
}

// writeOverlay returns a file that makes the go command build the mutant, and leaves the checkout alone.
func (m mutant) writeOverlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join("../..", m.file))
	must(t, err)
	source, err := os.ReadFile(original)
	must(t, err)
	if count := strings.Count(string(source), m.text); count != 1 {
		t.Fatalf("%s has %q %d times", m.file, m.text, count)
	}
	folder := t.TempDir()
	mutated := filepath.Join(folder, "mutated.go")
	must(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.text, m.replacement, 1)), 0o600))

	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
	must(t, err)
	name := filepath.Join(folder, "overlay.json")
	must(t, os.WriteFile(name, overlay, 0o600))
	return name
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
