//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/dustin/go-humanize"
)

// Number formats for humanize.FormatFloat.
const (
	whole  = "#,###."
	tenths = "#,###.#"
)

// report prints the medians as a Markdown table, and draws them if asked to.
func report(out io.Writer, cases []*benchCase, opts options) error {
	if len(cases) == 0 {
		return nil
	}
	fmt.Fprintf(out, "\nMedians on %d cores, with a commit interval of %s.\n\n", runtime.NumCPU(), opts.interval)
	fmt.Fprintln(out, "| Workload | Side | Runs | Events | Rows/s | Rows/CPU-s | "+
		"Peak RSS, MiB | Output bytes | Index bytes/key |")
	fmt.Fprintln(out, "|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, c := range cases {
		events := float64(c.data.events)
		cell := func(format string, figure func(sample) float64) string {
			if value := median(c.samples, figure); value != 0 {
				return humanize.FormatFloat(format, value)
			}
			return ""
		}
		fmt.Fprintf(out, "| %s | %s | %d | %s | %s | %s | %s | %s | %s |\n",
			c.workload, c.side.title, len(c.samples), humanize.Commaf(events),
			cell(whole, func(s sample) float64 { return events / s.wall.Seconds() }),
			cell(whole, func(s sample) float64 { return events / s.cpu.Seconds() }),
			cell(whole, sample.peakMiB),
			cell(whole, func(s sample) float64 { return float64(s.outputBytes) }),
			cell(tenths, func(s sample) float64 { return s.indexBytesPerKey }))
	}
	if opts.plot == "" {
		return nil
	}
	return os.WriteFile(opts.plot, plot(cases), 0o600)
}

// median returns the median of one figure over all runs.
func median[Run any](samples []Run, figure func(Run) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
