package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"lakefeed/checkpoint"
	"lakefeed/stream"
	"lakefeed/stream/admin"
)

func offsetsCommand() *cobra.Command {
	return commandGroup("offsets", "Show or move the offsets that the tables hold",
		offsetsShowCommand(), offsetsResetCommand())
}

func offsetsShowCommand() *cobra.Command {
	var from selection
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show -c FILE",
		Short: "Show where each partition would resume, and its lag",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all := []admin.PartitionOffsets{}
			if err := from.eachPipeline(cmd, func(p *stream.Pipeline) error {
				offsets, err := admin.Offsets(cmd.Context(), p)
				all = append(all, offsets...)
				return err
			}); err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), all)
			}
			out := newGrid(cmd.OutOrStdout(),
				"PIPELINE", "TOPIC", "PARTITION", "NEXT", "LOG START", "LOG END", "LAG", "")
			for _, o := range all {
				out.row(o.Pipeline, o.Topic, o.Partition, o.Next, o.LogStart, o.LogEnd, o.Lag, o.Problem)
			}
			return out.Flush()
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each table's own offsets")
	return cmd
}

func offsetsResetCommand() *cobra.Command {
	var from selection
	var reset admin.ResetRequest
	var target string
	var partition int32
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "reset -c FILE --to earliest|latest|OFFSET|TIME",
		Short: "Set the offsets from which a pipeline goes on",
		Long: "Sets the offsets from which a pipeline goes on. Records that it skips are never applied.\n" +
			"A table that is already past the target stays there, unless --rewind is given.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := parseTarget(target, &reset); err != nil {
				return err
			}
			if cmd.Flags().Changed("partition") {
				reset.Partition = &partition
			}
			if _, all, err := from.load(); err != nil {
				return err
			} else if len(all) > 1 {
				return usagef("%s has several pipelines; name one with --pipeline", from.file)
			}
			return from.eachPipeline(cmd, func(p *stream.Pipeline) error {
				targets, moved, err := admin.Reset(cmd.Context(), p, reset)
				if err != nil {
					return err
				}
				if asJSON {
					return printJSON(cmd.OutOrStdout(), append([]admin.Moved{}, moved...))
				}
				return printReset(cmd, targets, moved)
			})
		},
	}
	from.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&target, "to", "", "earliest, latest, an offset, or a time such as 2026-01-31T08:00:00Z")
	flags.StringVar(&reset.Topic, "topic", "", "only this topic")
	flags.Int32Var(&partition, "partition", 0, "only this partition")
	flags.BoolVar(&reset.Rewind, "rewind", false, "apply records again; a table without a key gets them twice")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// parseTarget stores the value of --to in reset. The target earliest sets no field.
func parseTarget(text string, reset *admin.ResetRequest) (err error) {
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
		reset.Offset = &offset
		return nil
	}
	if text == "latest" || text == "earliest" {
		reset.Latest = text == "latest"
		return nil
	}
	reset.Time, err = time.Parse(time.RFC3339, text)
	if err != nil {
		return usagef("--to takes earliest, latest, an offset, or a time such as 2026-01-31T08:00:00Z, not %q", text)
	}
	return nil
}

func printReset(cmd *cobra.Command, targets map[checkpoint.Partition]int64, moved []admin.Moved) error {
	out := newGrid(cmd.OutOrStdout(), "PARTITION", "TABLE", "FROM", "TO", "")
	for _, p := range checkpoint.Sorted(targets) {
		out.row(p, "(any new table)", "", targets[p], "")
	}
	for _, m := range moved {
		was, note := "none", ""
		if m.From != nil {
			was = fmt.Sprint(*m.From)
		}
		if m.Kept {
			note = "already past the target; --rewind would apply the records again"
		}
		out.row(checkpoint.Partition{Topic: m.Topic, ID: m.Partition}, m.Table, was, m.To, note)
	}
	return out.Flush()
}
