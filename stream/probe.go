package stream

import (
	"context"
	"fmt"
)

// Probe gives a reason why the pipeline would stop soon after its start, and may run beside
// the one that it is to replace. A missing topic is none, since a run waits for it.
func (p *Pipeline) Probe(ctx context.Context) error {
	s, err := p.takeSurvey(ctx, nil)
	if err != nil {
		return p.wrap(err)
	}
	for _, finding := range p.checkAccess(ctx) {
		if finding.Err != nil && (finding.Subject != "topics" || p.missingTopics(s.topics) == nil) {
			return p.wrap(finding.Err)
		}
	}
	return p.wrap(s.checkFedTables(ctx))
}

// checkFedTables tries the configuration on each table that the low mark lists, if its source still leads there.
func (s *survey) checkFedTables(ctx context.Context) error {
	for topic := range s.topics {
		for _, source := range s.topicSources(topic) {
			to, _ := s.routes.route(topic, source)
			state, fed := s.states[to.name.String()]
			if to.rules == nil || !fed {
				continue
			}
			err := checkKey(state.Schema, &to.rules.options)
			if err == nil {
				err = s.table(to.name).Accepts(ctx, to.rules.layout)
			}
			if err != nil {
				return fmt.Errorf("table %s: %w", to.name, err)
			}
		}
	}
	return nil
}
