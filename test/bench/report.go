//go:build linux

package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/dustin/go-humanize"
)

var sideTitles = map[string]string{
	"lakefeed":    "lakefeed",
	"connect":     "Iceberg's Kafka Connect sink",
	"paimon":      "lakefeed into Paimon",
	"paimon-java": "Paimon's Java writer",
	"limit":       "Limit: fetch and discard",
	"tenth":       "lakefeed, a tenth of the events",
	"hudi":        "lakefeed into Hudi, merge-on-read",
	"hudi-writer": "Hudi's own writer, in Spark",
}

// report prints the medians as a Markdown table.
func report(out io.Writer, contests []*contest, opts options) {
	fmt.Fprintf(out, "\nMedians of %d runs on %d cores, with a commit interval of %s.\n\n", opts.runs, runtime.NumCPU(), opts.interval)
	fmt.Fprintln(out, "| Workload | Side | Events | Rows/s | Rows/CPU-s | Peak RSS, MiB | Output bytes | Index bytes/key |")
	fmt.Fprintln(out, "|---|---|--:|--:|--:|--:|--:|--:|")
	for _, c := range contests {
		events := float64(c.data.events)
		cell := func(format string, figure func(sample) float64) string {
			if value := median(c.samples, figure); value != 0 {
				return humanize.FormatFloat(format, value)
			}
			return ""
		}
		const whole, tenths = "#,###.", "#,###.#"
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s | %s | %s |\n", c.workload, sideTitles[c.side], humanize.Commaf(events),
			cell(whole, func(s sample) float64 { return events / s.wall.Seconds() }),
			cell(whole, func(s sample) float64 { return events / s.cpu.Seconds() }),
			cell(whole, func(s sample) float64 { return float64(s.peakRSS) / (1 << 20) }),
			cell(whole, func(s sample) float64 { return float64(s.outputBytes) }),
			cell(tenths, func(s sample) float64 { return s.indexBytesPerKey }))
	}
	if slices.Contains(opts.workloads, "upsert") {
		fmt.Fprintln(out, "\nNo Upsert peer is measured for Iceberg: its Kafka Connect sink only appends.")
	}
}

func median(samples []sample, figure func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
