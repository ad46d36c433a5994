package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

const (
	// checkedRecords is about how many a check reads at a place in a partition.
	checkedRecords = 1000
	checkMemory    = 256 * mebibyte
)

// Check tries what a run would need, and the first records that it would read. It writes
// only a probe object, and deletes it.
func (p *Pipeline) Check(ctx context.Context) []Finding {
	findings := p.checkAccess(ctx)
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Err != nil }) {
		return findings
	}
	findings = append(findings, p.checkRecords(ctx))
	if len(p.routes.columnNames()) == 0 {
		return findings
	}
	s, err := p.takeSurvey(ctx, nil)
	if err == nil {
		err = s.checkNames(ctx)
	}
	return append(findings, Finding{"columns", "no name is missing from the records that were read", err})
}

func (p *Pipeline) checkRecords(ctx context.Context) Finding {
	result, err := p.rehearse(ctx, checkMemory, checkedRecords)
	finding := Finding{Subject: "records", Err: errors.Join(append(result.halts, err)...)}
	switch {
	case finding.Err != nil:
	case result.records == 0:
		finding.Detail = "none are waiting"
	case int64(result.letters) == result.records:
		finding.Err = fmt.Errorf("the next %d records would all be dead letters; the first because: %s", result.records, result.firstLetter)
	default:
		finding.Detail = fmt.Sprintf("the next %d halt no table, and %d would be dead letters", result.records, result.letters)
	}
	return finding
}

// checkAccess reads no records.
func (p *Pipeline) checkAccess(ctx context.Context) []Finding {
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
