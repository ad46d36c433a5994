package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"lakefeed/stream"
	"lakefeed/stream/admin"
)

func verifyCommand() *cobra.Command {
	var from selection
	var backfilled, asJSON bool
	cmd := &cobra.Command{
		Use:   "verify -c FILE",
		Short: "Check every table against the records that Kafka still has",
		Long: "Reads the topics again, accounts for each record, and names the keys and offsets that differ from " +
			"the tables.\nIt changes nothing, and may run beside the daemon.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, _, err := from.load()
			if err != nil {
				return err
			}
			var verdicts []admin.Verdict
			err = from.eachPipeline(cmd, func(p *stream.Pipeline) error {
				verdict, err := admin.Verify(cmd.Context(), p, int64(config.Memory), backfilled)
				verdicts = append(verdicts, verdict)
				return err
			})
			if err != nil {
				return err
			}
			if asJSON {
				return errors.Join(verdictsError(verdicts), printJSON(cmd.OutOrStdout(), verdicts))
			}
			return printVerdicts(cmd.OutOrStdout(), verdicts)
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&backfilled, "backfilled", false, "accept rows that no record explains")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// verdictsError returns nil if every table equals its source and none has halted.
func verdictsError(verdicts []admin.Verdict) error {
	var differences int64
	var halted int
	for _, v := range verdicts {
		differences += v.Differences
		halted += len(v.Halted)
	}
	var err error
	if differences > 0 {
		err = fmt.Errorf("differences from Kafka: %d", differences)
	}
	if halted > 0 {
		err = errors.Join(err, fmt.Errorf("halted tables: %d", halted))
	}
	return err
}

func printVerdicts(out io.Writer, verdicts []admin.Verdict) error {
	for _, v := range verdicts {
		fmt.Fprintf(out, "%s: %d applied, %d superseded, %d filtered and %d dead-lettered records; ",
			v.Pipeline, v.Applied, v.Superseded, v.Filtered, v.DeadLetters)
		fmt.Fprintf(out, "%d rows in %d tables, %d of them from no record that Kafka has\n",
			v.Rows, v.Tables, v.Unexplained)
		for _, example := range slices.Concat(v.Halted, v.Examples) {
			fmt.Fprintln(out, " ", quoteControls(example))
		}
	}
	if err := verdictsError(verdicts); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, "There are no differences.")
	return err
}
