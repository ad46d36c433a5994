package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"lakefeed/stream"
	"lakefeed/stream/admin"
	"lakefeed/stream/deadletter"
)

// shownLetter is a dead letter in JSON output. Its key and value are text where they are UTF-8, and else base64.
type shownLetter struct {
	Pipeline    string        `json:"pipeline"`
	Topic       string        `json:"topic"`
	Partition   int32         `json:"partition"`
	Offset      int64         `json:"offset"`
	Timestamp   time.Time     `json:"timestamp"`
	Outcome     admin.Outcome `json:"outcome,omitempty"`
	Reason      string        `json:"reason"`
	Key         *string       `json:"key,omitempty"`
	KeyBase64   []byte        `json:"keyBase64,omitempty"`
	Value       *string       `json:"value,omitempty"`
	ValueBase64 []byte        `json:"valueBase64,omitempty"`
}

func showLetter(pipeline string, l deadletter.Letter) shownLetter {
	shown := shownLetter{
		Pipeline: pipeline, Topic: l.Topic, Partition: l.Partition, Offset: l.Offset,
		Timestamp: l.Timestamp, Reason: l.Reason,
	}
	shown.Key, shown.KeyBase64 = textOrBytes(l.Key)
	shown.Value, shown.ValueBase64 = textOrBytes(l.Value)
	return shown
}

func textOrBytes(raw []byte) (*string, []byte) {
	if raw == nil || !utf8.Valid(raw) {
		return nil, raw
	}
	return new(string(raw)), nil
}

// letterOptions are the flags of `dead-letters ls` and `dead-letters replay`.
type letterOptions struct {
	selection
	topic  string
	asJSON bool
}

func (o *letterOptions) addFlags(cmd *cobra.Command) *cobra.Command {
	o.selection.addFlags(cmd)
	cmd.Flags().StringVar(&o.topic, "topic", "", "only this topic's records")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print a JSON object for each record, with its key and value")
	return cmd
}

func deadLettersCommand() *cobra.Command {
	var listing, replaying letterOptions
	return commandGroup("dead-letters", "List or apply the records that could not be applied",
		listing.addFlags(&cobra.Command{
			Use: "ls -c FILE", Short: "List the dead letters", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return listDeadLetters(cmd, listing) },
		}),
		replaying.addFlags(&cobra.Command{
			Use: "replay -c FILE", Args: cobra.NoArgs,
			Short: "Apply the dead letters that the configuration can now read",
			Long: "Applies the dead letters that the configuration can now read, and removes them from their table.\n" +
				"It reads the later records in Kafka first, and never overwrites a newer version of a row.",
			RunE: func(cmd *cobra.Command, _ []string) error { return replayDeadLetters(cmd, replaying) },
		}))
}

// listDeadLetters reads only the warehouse, so it works without a broker.
func listDeadLetters(cmd *cobra.Command, o letterOptions) error {
	_, all, err := o.load()
	if err != nil {
		return err
	}
	lines, out := json.NewEncoder(cmd.OutOrStdout()), newGrid(cmd.OutOrStdout())
	if !o.asJSON {
		out.row("PIPELINE", "TOPIC", "PARTITION", "OFFSET", "REASON")
	}
	for _, settings := range all {
		from, err := openLake(cmd.Context(), settings.Lake)
		if err != nil {
			return err
		}
		for l, err := range deadletter.Read(cmd.Context(), from.Warehouse, settings.Name, o.topic) {
			if err != nil {
				return err
			}
			if !o.asJSON {
				out.row(settings.Name, l.Topic, l.Partition, l.Offset, l.Reason)
			} else if err := lines.Encode(showLetter(settings.Name, l)); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func replayDeadLetters(cmd *cobra.Command, o letterOptions) error {
	lines, out := json.NewEncoder(cmd.OutOrStdout()), newGrid(cmd.OutOrStdout())
	counts := map[admin.Outcome]int{}
	err := o.eachPipeline(cmd, func(p *stream.Pipeline) error {
		replayed, err := admin.Replay(cmd.Context(), p, o.topic)
		for _, l := range replayed {
			shown := showLetter(p.Name, l.Letter)
			shown.Outcome = l.Outcome
			if o.asJSON {
				err = errors.Join(err, lines.Encode(shown))
			} else if l.Outcome == admin.Kept {
				out.row(l.Outcome, p.Name, l.Topic, l.Partition, l.Offset, l.Reason)
			}
			counts[l.Outcome]++
		}
		return err
	})
	if err == nil && !o.asJSON {
		fmt.Fprintf(out, "%d applied, %d superseded by a later record, %d already in their table, ",
			counts[admin.Applied], counts[admin.Superseded], counts[admin.Present])
		fmt.Fprintf(out, "%d without effect, %d kept\n", counts[admin.NoEffect], counts[admin.Kept])
	}
	return errors.Join(err, out.Flush())
}
