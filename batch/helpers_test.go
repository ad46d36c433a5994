package batch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// site is a folder that jobs know as the datasource "files".
type site struct {
	*testing.T
	root    string
	ctx     context.Context
	options Options
	// hook, if set, stands between jobs and their stores.
	hook storetest.Hook

	// These are from the last job.
	printed string
	rejects []Reject
	notes   []string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, root: t.TempDir(), ctx: t.Context()}
	s.options = Options{
		Scheduled:   time.Date(2025, 3, 1, 2, 0, 0, 0, time.UTC),
		Datasources: map[string]configs.Datasource{"files": {Type: "local", Root: s.root}},
		OpenStore: func(_ context.Context, d configs.Datasource) (store.Store, error) {
			opened, err := local.Open(d.Root)
			if s.hook != nil {
				opened = storetest.Intercept(opened, s.hook)
			}
			return opened, err
		},
		OpenWarehouse: map[string]func(store.Store, configs.Lake) lake.Warehouse{"iceberg": func(s store.Store, _ configs.Lake) lake.Warehouse { return iceberg.NewWarehouse(s) }},
	}
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) put(key, content string) {
	s.Helper()
	path := filepath.Join(s.root, key)
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, []byte(content), 0o600))
}

func (s *site) get(key string) string {
	s.Helper()
	content, err := os.ReadFile(filepath.Join(s.root, key))
	s.must(err)
	return string(content)
}

// keys lists the files below a folder, unfinished uploads included.
func (s *site) keys(folder string) (keys []string) {
	_ = fs.WalkDir(os.DirFS(s.root), folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys = append(keys, path)
		}
		return nil
	})
	return keys
}

// only returns the content of the one file below a folder.
func (s *site) only(folder string) string {
	s.Helper()
	keys := s.keys(folder)
	if len(keys) != 1 {
		s.Fatalf("%s holds %v", folder, keys)
	}
	return s.get(keys[0])
}

func step(kind, parameters string) string {
	return fmt.Sprintf(`{"stepType": %q, "parameter": {%s}}`, kind, parameters)
}

func files(parameters string) string { return step("oss", `"datasource": "files", `+parameters) }

var printer = step("stream", "")

// anyDirtyRows is the setting of a job that leaves its dirty rows out.
const anyDirtyRows = `"errorLimit": {"strategy": "Ignore"}`

func job(reader, writer string, setting ...string) string {
	return fmt.Sprintf("{\"steps\": [\n%s,\n%s\n], \"setting\": {%s}}", reader, writer, strings.Join(setting, ", "))
}

type closingBuffer struct{ bytes.Buffer }

func (*closingBuffer) Close() error { return nil }

func (s *site) try(script string) (Summary, error) {
	s.Helper()
	j, err := Load("job.json", []byte(script), s.options)
	if err != nil {
		return Summary{}, err
	}
	var stdout, dirty closingBuffer
	summary, err := j.Run(s.ctx, Streams{Stdout: &stdout, Rejects: func() (io.WriteCloser, string, error) { return &dirty, "rejects", nil }})
	s.printed, s.rejects, s.notes = stdout.String(), nil, slices.Concat(j.Notes, summary.Notes)
	for line := range strings.Lines(dirty.String()) {
		var reject Reject
		s.must(json.Unmarshal([]byte(line), &reject))
		s.rejects = append(s.rejects, reject)
	}
	return summary, err
}

func (s *site) run(script string) Summary {
	s.Helper()
	summary, err := s.try(script)
	s.must(err)
	return summary
}

func (s *site) fails(script, want string) {
	s.Helper()
	if _, err := s.try(script); err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got %v, want an error with %q", err, want)
	}
}

func (s *site) equal(got, want any) {
	s.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		s.Errorf("got\n%.2000s\nwant\n%.2000s", got, want)
	}
}

// prints checks the rows that a reader gives, with | for a tab.
func (s *site) prints(reader string, want ...string) {
	s.Helper()
	s.run(job(reader, printer))
	s.equal(strings.ReplaceAll(s.printed, "\t", "|"), strings.Join(append(want, ""), "\n"))
}

// dirtyLines spells the last job's rejects as name:line.
func (s *site) dirtyLines() (lines []string) {
	for _, reject := range s.rejects {
		lines = append(lines, fmt.Sprintf("%s:%d", filepath.Base(reject.Object), reject.Line))
	}
	slices.Sort(lines)
	return lines
}

// numberedRows are about 100 bytes each.
func numberedRows(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,%090d\n", id, id)
	}
	return text.String()
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }
