package admin

import (
	"context"
	"fmt"

	"lakefeed/stream"
	"lakefeed/stream/internal/survey"
)

// Probe returns an error if it finds that a pipeline would stop soon after its start. It may run beside the pipeline
// that this one is to replace. A missing topic is no such reason, since a run waits for it.
func Probe(ctx context.Context, p *stream.Pipeline) error {
	findings, s := checkAccess(ctx, p)
	for _, finding := range findings {
		lacksTopic := finding.Subject == topicsSubject && s.Listing.Missing != nil
		if finding.failed() && !lacksTopic {
			return p.Wrap(finding.Err)
		}
	}
	return p.Wrap(checkFedTables(ctx, s))
}

// checkFedTables tries the configuration on each table that the low mark lists, if its source still leads there.
func checkFedTables(ctx context.Context, s *survey.Survey) error {
	for _, topic := range s.Listing.Topics() {
		for _, source := range s.TopicSources(topic) {
			to, _ := s.Routes.Route(topic, source)
			table, fed := s.Loaded[to.Table.String()]
			if to.Dropped() || !fed {
				continue
			}
			if err := checkFits(ctx, table, to.Rules); err != nil {
				return fmt.Errorf("table %s: %w", to.Table, err)
			}
		}
	}
	return nil
}
