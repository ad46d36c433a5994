package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"lakefeed/stream"
)

func verifyCommand() *cobra.Command {
	var from selection
	var backfilled, asJSON bool
	cmd := &cobra.Command{
		Use:   "verify -c FILE",
		Short: "Check every table against the records that Kafka still has",
		Long:  "Reads the topics again, accounts for each record, and names the keys and offsets that differ from the tables.\nIt changes nothing, and may run beside the daemon.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, _, err := from.load()
			if err != nil {
				return err
			}
			var verdicts []stream.Verdict
			var differences int64
			var halted int
			if err := from.eachPipeline(cmd, func(p *stream.Pipeline) error {
				verdict, err := p.Verify(cmd.Context(), int64(config.Memory), backfilled)
				verdicts, differences = append(verdicts, verdict), differences+verdict.Differences
				halted += len(verdict.Halted)
				return err
			}); err != nil {
				return err
			}
			if differences > 0 {
				err = fmt.Errorf("differences from Kafka: %d", differences)
			}
			if halted > 0 {
				err = errors.Join(err, fmt.Errorf("halted tables: %d", halted))
			}
			out := cmd.OutOrStdout()
			if asJSON {
				return errors.Join(err, printJSON(out, verdicts))
			}
			for _, v := range verdicts {
				fmt.Fprintf(out, "%s: %d applied, %d superseded, %d filtered and %d dead-lettered records; %d rows in %d tables, %d of them from no record that Kafka has\n",
					v.Pipeline, v.Applied, v.Superseded, v.Filtered, v.DeadLetters, v.Rows, v.Tables, v.Unexplained)
				for _, example := range slices.Concat(v.Halted, v.Examples) {
					fmt.Fprintln(out, " ", inert(example))
				}
			}
			if err == nil {
				_, err = fmt.Fprintln(out, "There are no differences.")
			}
			return err
		},
	}
	from.addFlags(cmd)
	cmd.Flags().BoolVar(&backfilled, "backfilled", false, "accept rows that no record explains")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
