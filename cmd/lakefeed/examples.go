package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples are what --help shows, by command. Each starts with its comment.
var examples = map[string]string{
	"lakefeed": `
# See it work, without any server
lakefeed demo
# Check a configuration, then run it
lakefeed check -c lakefeed.yaml
lakefeed stream -c lakefeed.yaml`,
	"lakefeed demo": `
# Mirror a generated stream into ./lake
lakefeed demo
# Keep it going, and watch it at http://127.0.0.1:8080
lakefeed demo --serve
# A smaller one, as a Paimon table
lakefeed demo --changes 10000 --format paimon --warehouse /tmp/lake`,
	"lakefeed stream": `
# Run until stopped
lakefeed stream -c lakefeed.yaml
# The same, with the console, metrics and health routes on loopback
lakefeed stream -c lakefeed.yaml --listen 8080
# Load what one pipeline's topics hold now, and exit
lakefeed stream -c lakefeed.yaml --pipeline shop --until-caught-up`,
	"lakefeed batch": `
# Show what a job would read and write
lakefeed batch job.json -c lakefeed.yaml -p bizdate=20260130 --dry-run
# Run the third of eight shares of a backfill
lakefeed batch job.json -c lakefeed.yaml --scheduled 2026-01-31 --shard 2/8`,
	"lakefeed check": `
# Check every pipeline
lakefeed check -c lakefeed.yaml
# Check a batch job
lakefeed check -c lakefeed.yaml job.json -p bizdate=20260130`,
	"lakefeed table": `
# List the tables in ./lake, and look at one
lakefeed table ls
lakefeed table cat shop.orders -n 10`,
	"lakefeed table ls": `
# The tables of a configuration, or of any warehouse
lakefeed table ls -c lakefeed.yaml
lakefeed table ls --warehouse s3://lake/mirror --json`,
	"lakefeed table show": `
# The schema, snapshots and offsets
lakefeed table show shop.orders -c lakefeed.yaml`,
	"lakefeed table cat": `
# Ten rows
lakefeed table cat shop.orders -c lakefeed.yaml -n 10
# Every row, as JSON lines
lakefeed table cat shop.orders -c lakefeed.yaml --json > orders.jsonl`,
	"lakefeed offsets": `
# See how far behind each partition is
lakefeed offsets show -c lakefeed.yaml`,
	"lakefeed offsets show": `
# One pipeline, with each table's own offsets
lakefeed offsets show -c lakefeed.yaml --pipeline shop --json`,
	"lakefeed offsets reset": `
# Go on after retention has removed unread records of one partition
lakefeed offsets reset -c lakefeed.yaml --pipeline shop --topic shop.orders --partition 3 --to earliest
# Apply everything since a time again
lakefeed offsets reset -c lakefeed.yaml --pipeline shop --to 2026-01-31T08:00:00Z --rewind`,
	"lakefeed dead-letters": `
# Read the reasons, fix the configuration, then apply the records
lakefeed dead-letters ls -c lakefeed.yaml
lakefeed dead-letters replay -c lakefeed.yaml`,
	"lakefeed dead-letters ls": `
# One topic's, with their keys and values
lakefeed dead-letters ls -c lakefeed.yaml --topic shop.orders --json`,
	"lakefeed dead-letters replay": `
# Apply those of one pipeline that now fit
lakefeed dead-letters replay -c lakefeed.yaml --pipeline shop`,
	"lakefeed maintain": `
# Count what a pass would compact and remove, then make it
lakefeed maintain -c lakefeed.yaml --dry-run
lakefeed maintain -c lakefeed.yaml`,
	"lakefeed verify": `
# Compare the tables with Kafka
lakefeed verify -c lakefeed.yaml
# The same where a batch job has added rows
lakefeed verify -c lakefeed.yaml --pipeline shop --backfilled`,
	"lakefeed version": `
# For a script
lakefeed version --json`,
	"lakefeed schema": `
# Save it, and start the configuration with "# yaml-language-server: $schema=lakefeed.schema.json"
lakefeed schema > lakefeed.schema.json`,
	"lakefeed completion": `
# Install it for bash, or for fish
lakefeed completion bash > ~/.local/share/bash-completion/completions/lakefeed
lakefeed completion fish > ~/.config/fish/completions/lakefeed.fish`,
}

// addExamples sets a command's examples. A command without an entry keeps those that cobra gave it.
func addExamples(cmd *cobra.Command) {
	if text, known := examples[cmd.CommandPath()]; known {
		cmd.Example = strings.ReplaceAll(text, "\n", "\n  ")[1:]
	}
}
