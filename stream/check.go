package stream

import (
	"context"
	"errors"
	"fmt"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
)

// Finding is the result of one check.
type Finding struct {
	Subject string
	// Detail says what was found when Err is nil.
	Detail string
	Err    error
}

// Check tries what a run would need. It writes only a probe object, and deletes it.
func (p *Pipeline) Check(ctx context.Context) []Finding {
	findings := []Finding{
		{"warehouse", p.lake.Store.URL("") + " can be written and refuses overwrites", store.ProveExclusive(ctx, p.lake.Store, p.marks.folder)},
		{"group", p.Kafka.Group + " may be used", p.kafka.CheckGroup(ctx, p.Kafka.Group)},
	}
	if p.registry != nil {
		findings = append(findings, Finding{"registry", p.SchemaRegistry.URL + " answers", p.registry.Check(ctx)})
	}
	if findings[0].Err != nil {
		return findings
	}
	s, err := p.takeSurvey(ctx, nil)
	if err != nil {
		return append(findings, Finding{Subject: "offsets", Err: err})
	}
	if err = p.missingTopics(s.topics); err == nil {
		err = s.checkReadable(ctx)
	}
	findings = append(findings, Finding{"topics", fmt.Sprintf("%d can be read, with %d partitions", len(s.topics), len(s.logs)), err})

	var problems []error
	var lag int64
	for _, partition := range checkpoint.Sorted(s.logs) {
		at, _, err := s.resume(ctx, partition)
		problems, lag = append(problems, err), lag+s.logs[partition].Stable-at.Next
	}
	findings = append(findings, Finding{"offsets", fmt.Sprintf("can resume, %d behind", max(0, lag)), errors.Join(problems...)})

	if name, fixed := p.routes.fixed(); fixed {
		finding := Finding{Subject: "table", Detail: name.String() + " fits the configuration"}
		schema := s.states[name.String()].Schema
		if schema == nil {
			finding.Detail = name.String() + " will be created with its first row"
		}
		if finding.Err = checkKey(schema, &p.routes.base.options); finding.Err == nil {
			finding.Err = p.table(name).Accepts(ctx, p.routes.base.layout)
		}
		findings = append(findings, finding)
	}
	return findings
}

// checkReadable fetches from each topic, since describing one needs no right to read it.
func (s *survey) checkReadable(ctx context.Context) error {
	for name := range s.topics {
		p := checkpoint.Partition{Topic: name}
		if _, err := s.kafka.Recognises(ctx, p, checkpoint.Fingerprint{Offset: s.logs[p].Start, Sum: 1}); err != nil {
			return err
		}
	}
	return nil
}
