//go:build realsystem && linux

package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lakefeed/test/rig"
)

// guide follows a page of docs/guides on a site, as its reader would. It acts on the page's fenced blocks:
//
//   - A console block has commands after "$ ", each followed by its output. In that output, … stands for any text.
//   - A sql block is a script for the database.
//   - Any other block is a file, whose first line is a comment with its name.
type guide struct {
	*site
	database *rig.Database
	// addresses replaces the page's addresses by the rig's.
	addresses *strings.Replacer
	// remaining is the part of the page that has not been run.
	remaining string
	// background holds the commands that end in "&".
	background []*rig.Process
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")

// newGuide returns a site whose PATH has lakefeed, and a Python with PyIceberg.
func newGuide(s *site) *guide {
	binary, err := env.Binary()
	check(s.t, err)
	readers, err := rig.Tool("readers")
	check(s.t, err)
	g := &guide{site: s, addresses: strings.NewReplacer()}
	g.warehouse = "file://" + filepath.Join(s.dir, "lake")
	g.environment = append(g.environment, "PATH="+filepath.Join(s.dir, "bin")+":"+os.Getenv("PATH"))
	g.install("lakefeed", binary)
	g.install("python", filepath.Join(readers, "bin", "python"))
	return g
}

// install puts a script on the PATH that passes its arguments on to a command.
func (g *guide) install(name string, command ...string) {
	g.put("bin/"+name, fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(command, "' '")))
	check(g.t, os.Chmod(filepath.Join(g.dir, "bin", name), 0o755))
}

// startDatabase provides the database shop, and Kafka Connect with the Debezium connector in a tool.
func (g *guide) startDatabase(product, connectorTool string) {
	database, err := rig.StartDatabase(product, g.dir, "shop", nil)
	check(g.t, err)
	g.t.Cleanup(func() { check(g.t, database.Stop()) })
	g.database = database

	connect, err := rig.Tool("connect")
	check(g.t, err)
	// Maven has Kafka's classes, but not its start scripts.
	g.install("connect-standalone.sh", "java", "-cp", connect+"/*", "-Xmx512m", "-XX:TieredStopAtLevel=1",
		"-XX:+UseSerialGC", "-XX:-UsePerfData", "org.apache.kafka.connect.cli.ConnectStandalone")
	connector, err := rig.Tool(connectorTool)
	check(g.t, err)
	plugins := filepath.Join(g.dir, "connectors")
	check(g.t, os.Mkdir(plugins, 0o700))
	check(g.t, os.Symlink(connector, filepath.Join(plugins, "debezium")))

	port := fmt.Sprint("port=", database.Port)
	g.addresses = strings.NewReplacer(
		"localhost:9092", g.broker,
		"localhost:8083", rig.Loopback(rig.FreePort()),
		"hostname=localhost", "hostname=127.0.0.1",
		"port=5432", port,
		"port=3306", port,
		"/opt/connectors", plugins,
	)
}

func (g *guide) open(page string) {
	g.remaining = readText(g.t, repository, "docs/guides", page)
}

// runUpTo runs the blocks before a heading, where the test has something to wait for or to check.
func (g *guide) runUpTo(heading string) {
	g.t.Helper()
	before, after, found := strings.Cut(g.remaining, "\n## "+heading+"\n")
	if !found {
		g.t.Fatalf("the rest of the page has no heading %q", heading)
	}
	g.remaining = after
	g.runBlocks(before)
}

func (g *guide) runToEnd() {
	g.t.Helper()
	g.runBlocks(g.remaining)
	g.remaining = ""
}

func (g *guide) runBlocks(markdown string) {
	g.t.Helper()
	for _, block := range fencedBlock.FindAllStringSubmatch(markdown, -1) {
		language, text := block[1], block[2]
		switch language {
		case "console":
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				g.runCommand(command, output)
			}
		case "sql":
			check(g.t, g.database.Exec(text))
		default:
			g.saveFile(text)
		}
	}
}

func (g *guide) saveFile(text string) {
	g.t.Helper()
	comment, _, _ := strings.Cut(text, "\n")
	g.put(strings.TrimLeft(comment, "#/ "), g.addresses.Replace(text))
}

// saveFileOf saves one file of another page.
func (g *guide) saveFileOf(page, name string) {
	g.t.Helper()
	for _, block := range fencedBlock.FindAllStringSubmatch(readText(g.t, repository, "docs/guides", page), -1) {
		if strings.HasPrefix(block[2], "# "+name+"\n") {
			g.saveFile(block[2])
			return
		}
	}
	g.t.Fatalf("%s has no file %s", page, name)
}

// runCommand runs a line in a shell. It must exit with 1 if the page shows an error message, and else with 0.
func (g *guide) runCommand(line, wantOutput string) {
	g.t.Helper()
	line, inBackground := strings.CutSuffix(line, " &")
	command := exec.Command("bash", "-c", line)
	command.Dir = g.dir
	process := g.launch(command)
	if inBackground {
		g.background = append(g.background, process)
		return
	}
	wantStatus := 0
	if strings.Contains("\n"+wantOutput, "\nlakefeed: ") {
		wantStatus = 1
	}
	if status, err := process.Wait(waitLimit); err != nil || status != wantStatus {
		g.t.Fatalf("$ %s\nwant exit status %d, but %s", line, wantStatus, process)
	}
	output := withoutLogLines(process.Log())
	if !matchesPage(output, wantOutput) {
		g.t.Errorf("$ %s\n%s\nbut the page shows:\n%s", line, output, wantOutput)
	}
}

// withoutLogLines drops the daemon's log, which the pages leave out.
func withoutLogLines(output string) string {
	isLog := func(line string) bool { return strings.HasPrefix(line, `{"level":`) }
	return strings.Join(slices.DeleteFunc(strings.Split(output, "\n"), isLog), "\n")
}

// matchesPage compares outputs word by word, so that a page may wrap a long line.
// The rows of a table have no order, so the same lines in another order match too.
func matchesPage(output, shown string) bool {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(words(shown)), "…", ".*")
	if regexp.MustCompile("^" + pattern + "$").MatchString(words(output)) {
		return true
	}
	sortedLines := func(text string) (lines []string) {
		for line := range strings.Lines(strings.TrimSpace(text)) {
			lines = append(lines, words(line))
		}
		slices.Sort(lines)
		return lines
	}
	return slices.Equal(sortedLines(output), sortedLines(shown))
}

// awaitRecords waits until Debezium has written so many records to a topic.
func (g *guide) awaitRecords(topic string, count int64) {
	g.t.Helper()
	check(g.t, rig.Eventually(2*waitLimit, func() error {
		ends, err := env.Kafka.Admin.ListEndOffsets(g.t.Context(), topic)
		if end := ends[topic][0].Offset; err == nil && end < count {
			err = fmt.Errorf("%s has %d of %d records", topic, end, count)
		}
		return err
	}, g.background...))
}
