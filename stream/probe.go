package stream

import (
	"context"
	"fmt"
	"strings"

	"lakefeed/formats/events"
)

// Probe gives a reason why the pipeline would stop soon after its start, and may run beside
// the one that it is to replace. A missing topic is none, since a run waits for it.
func (p *Pipeline) Probe(ctx context.Context) error {
	s, err := p.takeSurvey(ctx, nil)
	if err != nil {
		return p.wrap(err)
	}
	for _, finding := range p.Check(ctx) {
		if finding.Err != nil && (finding.Subject != "topics" || p.missingTopics(s.topics) == nil) {
			return p.wrap(finding.Err)
		}
	}
	return p.wrap(s.checkFedTables(ctx))
}

// checkFedTables tries the configuration on each table that the low mark lists, if its source still leads there.
func (s *survey) checkFedTables(ctx context.Context) error {
	checked := map[string]bool{}
	for p := range s.logs {
		for name := range s.mark.Covers[p].Tables {
			if checked[name] {
				continue
			}
			to, known := s.routes.routeStored(p.Topic, s.mark.Sources[name])
			if checked[name] = known && to.name.String() == name; !checked[name] {
				continue
			}
			err := checkKey(s.states[name].Schema, &to.rules.options)
			if err == nil {
				err = s.table(to.name).Accepts(ctx, to.rules.layout)
			}
			if err != nil {
				return fmt.Errorf("table %s: %w", name, err)
			}
		}
	}
	return nil
}

// routeStored is route for a source as the mark spells it: a topic's own, database.table or database.schema.table.
func (r *routes) routeStored(topic, spelled string) (destination, bool) {
	candidates := []events.Source{{}}
	switch parts := strings.Split(spelled, "."); len(parts) {
	case 2:
		candidates = append(candidates, events.Source{Database: parts[0], Table: parts[1]})
	case 3:
		candidates = append(candidates, events.Source{Database: parts[0], Schema: parts[1], Table: parts[2]})
	}
	for _, source := range candidates {
		if to, err := r.route(topic, source); err == nil && to.rules != nil && to.source == spelled {
			return to, true
		}
	}
	return destination{}, false
}
