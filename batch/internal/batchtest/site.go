// Package batchtest runs whole jobs on a temporary folder, for the tests of batch and of its steps. Those import it
// with a dot, so that a script reads as Job(Files(…), Printer). Start at NewSite.
package batchtest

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

	"lakefeed/batch"
	"lakefeed/batch/flow"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// Site is a folder that jobs know as the datasource "files".
type Site struct {
	*testing.T
	Root    string
	Ctx     context.Context
	Options batch.Options
	// Hook, if set, intercepts the jobs' calls to their stores.
	Hook storetest.Hook

	// These are from the last job.
	Printed string
	Rejects []flow.Reject
	Notes   []string
}

// NewSite returns an empty site, whose jobs can write Iceberg tables.
func NewSite(t *testing.T) *Site {
	s := &Site{T: t, Root: t.TempDir(), Ctx: t.Context()}
	s.Options = batch.Options{
		Scheduled:   time.Date(2025, 3, 1, 2, 0, 0, 0, time.UTC),
		Datasources: map[string]configs.Datasource{"files": {Type: "local", Root: s.Root}},
		OpenStore: func(_ context.Context, d configs.Datasource) (store.Store, error) {
			opened, err := local.Open(d.Root)
			if s.Hook != nil {
				opened = storetest.Intercept(opened, s.Hook)
			}
			return opened, err
		},
		OpenWarehouse: map[string]func(store.Store, configs.Lake) lake.Warehouse{
			"iceberg": func(s store.Store, _ configs.Lake) lake.Warehouse { return iceberg.NewWarehouse(s) },
		},
	}
	return s
}

// Must ends the test at an error.
func (s *Site) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Put writes a file.
func (s *Site) Put(key, content string) {
	s.Helper()
	path := filepath.Join(s.Root, key)
	s.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.Must(os.WriteFile(path, []byte(content), 0o600))
}

// Get reads a file.
func (s *Site) Get(key string) string {
	s.Helper()
	content, err := os.ReadFile(filepath.Join(s.Root, key))
	s.Must(err)
	return string(content)
}

// Keys lists the files below a folder, unfinished uploads included.
func (s *Site) Keys(folder string) (keys []string) {
	_ = fs.WalkDir(os.DirFS(s.Root), folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys = append(keys, path)
		}
		return nil
	})
	return keys
}

// Only returns the content of the one file below a folder.
func (s *Site) Only(folder string) string {
	s.Helper()
	keys := s.Keys(folder)
	if len(keys) != 1 {
		s.Fatalf("%s holds %v", folder, keys)
	}
	return s.Get(keys[0])
}

type closingBuffer struct{ bytes.Buffer }

func (*closingBuffer) Close() error { return nil }

// Try loads and runs a script.
func (s *Site) Try(script string) (batch.Summary, error) {
	s.Helper()
	j, err := batch.Load("job.json", []byte(script), s.Options)
	if err != nil {
		return batch.Summary{}, err
	}
	var stdout, dirty closingBuffer
	summary, err := j.Run(s.Ctx, batch.Streams{
		Stdout:  &stdout,
		Rejects: func() (io.WriteCloser, string, error) { return &dirty, "rejects", nil },
	})
	s.Printed = stdout.String()
	s.Rejects = nil
	s.Notes = slices.Concat(j.Notes, summary.Notes)
	for line := range strings.Lines(dirty.String()) {
		var reject flow.Reject
		s.Must(json.Unmarshal([]byte(line), &reject))
		s.Rejects = append(s.Rejects, reject)
	}
	return summary, err
}

// Run is Try for a job that must succeed.
func (s *Site) Run(script string) batch.Summary {
	s.Helper()
	summary, err := s.Try(script)
	s.Must(err)
	return summary
}

// Fails is Try for a job that must fail with an error that contains want.
func (s *Site) Fails(script, want string) {
	s.Helper()
	if _, err := s.Try(script); err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got %v, want an error with %q", err, want)
	}
}

// Equal compares two values as they are printed.
func (s *Site) Equal(got, want any) {
	s.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		s.Errorf("got\n%.2000s\nwant\n%.2000s", got, want)
	}
}

// Prints checks the rows that a reader gives, with | for a tab.
func (s *Site) Prints(reader string, want ...string) {
	s.Helper()
	s.Run(Job(reader, Printer))
	s.Equal(strings.ReplaceAll(s.Printed, "\t", "|"), strings.Join(append(want, ""), "\n"))
}

// DirtyLines returns the last job's rejects as sorted name:line strings.
func (s *Site) DirtyLines() (lines []string) {
	for _, reject := range s.Rejects {
		lines = append(lines, fmt.Sprintf("%s:%d", filepath.Base(reject.Object), reject.Line))
	}
	slices.Sort(lines)
	return lines
}

// Added returns what the last job printed after each row's first column.
func (s *Site) Added() (rows []string) {
	for line := range strings.Lines(s.Printed) {
		rows = append(rows, strings.Join(strings.Split(strings.TrimSuffix(line, "\n"), "\t")[1:], "|"))
	}
	return rows
}
