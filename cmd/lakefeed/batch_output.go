package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakefeed/batch"
	"lakefeed/batch/dbsync"
	"lakefeed/batch/flow"
)

func printNotes(w io.Writer, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(w, "note:", quoteControls(note))
	}
}

func printDirty(w io.Writer, dirty []flow.Reject) {
	for _, reject := range dirty {
		fmt.Fprintln(w, "dirty:", quoteControls(reject.String()))
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// formatCount formats a number with its noun, as in "1 row" or "1,200 rows".
func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func printSummary(stdout, stderr io.Writer, s batch.Summary, failure error, asJSON bool) error {
	printNotes(stderr, s.Notes)
	if s.BlankRows > 0 {
		fmt.Fprintf(stderr, "note: skipped %s of nothing but delimiters; "+
			"set csvReaderConfig.skipEmptyRecords to false to keep them\n", formatCount(s.BlankRows, "row"))
	}
	printDirty(stderr, s.FirstDirty)
	if s.DirtyRows > 0 && s.RejectsFile != "" {
		fmt.Fprintf(stderr, "%s, kept in %s\n", formatCount(s.DirtyRows, "dirty row"), s.RejectsFile)
	}
	if asJSON {
		return printJSON(stdout, struct {
			OK    bool   `json:"ok"`
			Error string `json:"error,omitempty"`
			batch.Summary
		}{failure == nil, errorText(failure), s})
	}
	if err := printTables(stdout, s.Tables); err != nil || failure != nil {
		return err
	}
	return printTotals(stdout, s)
}

// printTotals describes a run that succeeded.
func printTotals(w io.Writer, s batch.Summary) error {
	out := newGrid(w)
	read := formatCount(s.RowsRead, "row")
	if s.Objects > 0 {
		read += fmt.Sprintf(" from %s (%s)", formatCount(s.Objects, "object"), formatBytes(s.BytesRead))
	}
	out.row("read", read)
	written := formatCount(s.RowsWritten, "row")
	if s.BytesWritten > 0 {
		written += fmt.Sprintf(" (%s)", formatBytes(s.BytesWritten))
	}
	switch {
	case len(s.Written) == 1:
		written += " to " + s.Written[0]
	case len(s.Written) > 1:
		written += fmt.Sprintf(" to %s: %s", formatCount(int64(len(s.Written)), "object"), s.Destination)
	case s.Destination != "":
		written += " to " + s.Destination
	}
	out.row("written", written)
	if s.Snapshot != "" {
		out.row("snapshot", s.Snapshot)
	}
	if s.Deleted > 0 {
		out.row("deleted", formatCount(s.Deleted, "old object"))
	}
	out.row("dirty", formatCount(s.DirtyRows, "row"))
	took := time.Duration(s.Seconds * float64(time.Second)).Round(time.Millisecond)
	rate := int64(float64(s.RowsRead) / max(s.Seconds, 1e-6))
	out.row("took", fmt.Sprintf("%v, %s a second", took, formatCount(rate, "row")))
	return out.Flush()
}

func printTables(w io.Writer, tables []dbsync.TableSummary) error {
	if len(tables) == 0 {
		return nil
	}
	out := newGrid(w, "TABLE", "TO", "STATE", "ROWS", "DIRTY")
	for _, t := range tables {
		out.row(t.Table, t.Destination, t.State, humanize.Comma(t.RowsWritten), humanize.Comma(t.DirtyRows))
	}
	err := out.Flush()
	fmt.Fprintln(w)
	return err
}

func describeInput(p batch.Preview) string {
	if p.Count == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s (%s, %s)", p.Source, formatCount(p.Count, "object"), formatBytes(p.Bytes))
}

func previewJob(cmd *cobra.Command, job *batch.Job, asJSON bool) error {
	p, err := job.Preview(cmd.Context())
	if err != nil {
		return err
	}
	stdout := cmd.OutOrStdout()
	printNotes(cmd.ErrOrStderr(), p.Notes)
	printDirty(cmd.ErrOrStderr(), p.Dirty)
	if asJSON {
		return printJSON(stdout, p)
	}
	return errors.Join(printPlan(stdout, p), printFirstRows(stdout, p))
}

// printPlan says what a job would read, write and delete.
func printPlan(w io.Writer, p batch.Preview) error {
	plan := newGrid(w)
	list := func(first []string, count int64) {
		for _, name := range first {
			plan.row("", name)
		}
		if more := count - int64(len(first)); more > 0 {
			plan.row("", "and "+humanize.Comma(more)+" more")
		}
	}
	plan.row("would read", describeInput(p))
	list(p.Objects, p.Count)
	if p.Destination != "" {
		plan.row("would write", p.Destination)
	}
	for _, t := range p.Tables {
		if t.State == dbsync.TableSkipped {
			t.Destination += " (finished by an earlier run)"
		}
		plan.row("", t.Table+" to "+t.Destination)
	}
	if p.ReplacedCount > 0 {
		plan.row("would delete", formatCount(p.ReplacedCount, "old object"))
		list(p.Replaced, p.ReplacedCount)
	}
	return plan.Flush()
}

func printFirstRows(w io.Writer, p batch.Preview) error {
	if len(p.Cells) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	var header []any
	for _, column := range p.Columns {
		header = append(header, column.Name+" ("+column.Type+")")
	}
	table := newGrid(w, header...)
	for _, cells := range p.Cells {
		row := make([]any, len(cells))
		for i, cell := range cells {
			// A vector would fill the screen.
			row[i] = cell
			if utf8.RuneCountInString(cell) > 80 {
				row[i] = fmt.Sprintf("%.79s…", cell)
			}
		}
		table.row(row...)
	}
	return table.Flush()
}

// controlFilter replaces control characters, so that printed rows cannot send commands to a terminal. It must be given
// whole rows, because it does not join a character that is split between two writes.
type controlFilter struct{ io.Writer }

func (f controlFilter) Write(p []byte) (int, error) {
	_, err := io.WriteString(f.Writer, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, string(p)))
	return len(p), err
}
