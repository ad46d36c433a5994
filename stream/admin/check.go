package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

const (
	// checkedRecords is about how many records a check reads at one place in a partition.
	checkedRecords = 1000
	checkMemory    = 256 << 20

	topicsSubject = "topics"
)

// Finding is the result of one check.
type Finding struct {
	Subject string
	// Detail says what was found when Err is nil.
	Detail string
	Err    error
}

func (f Finding) failed() bool { return f.Err != nil }

// Check tries what a run would need, and the first records that it would read. It writes only a probe object, and
// deletes it.
func Check(ctx context.Context, p *stream.Pipeline) []Finding {
	findings, s := checkAccess(ctx, p)
	if slices.ContainsFunc(findings, Finding.failed) {
		return findings
	}
	findings = append(findings, checkRecords(ctx, p, s))
	if len(p.Routes.ColumnNames()) == 0 {
		return findings
	}
	return append(findings, Finding{
		Subject: "columns",
		Detail:  "no name is missing from the records that were read",
		Err:     checkColumnNames(ctx, p, s),
	})
}

// checkAccess checks the warehouse, the group, the registry, the topics and the offsets. It decodes no records. The
// survey is nil if a finding says why none could be taken.
func checkAccess(ctx context.Context, p *stream.Pipeline) ([]Finding, *survey.Survey) {
	warehouse := Finding{
		Subject: "warehouse",
		Detail:  p.Destination().Store.URL("") + " can be written and refuses overwrites",
		Err:     p.CheckStore(ctx),
	}
	group := Finding{Subject: "group", Detail: p.Kafka.Group + " may be used", Err: p.Source().CheckClaim(ctx)}
	findings := []Finding{warehouse, group}
	if p.SchemaRegistry != nil {
		registry := Finding{Subject: "registry", Detail: p.SchemaRegistry.URL + " answers", Err: p.CheckRegistry(ctx)}
		findings = append(findings, registry)
	}
	if warehouse.failed() {
		return findings, nil
	}
	s, err := p.Survey(ctx)
	if err != nil {
		return append(findings, Finding{Subject: "offsets", Err: err}), nil
	}
	findings = append(findings, checkTopics(ctx, s), checkOffsets(ctx, s))
	if only, exists := p.Routes.Only(); exists {
		findings = append(findings, checkOnlyTable(ctx, s, only))
	}
	return findings, s
}

// checkTopics fetches from each topic, since describing one needs no right to read it.
func checkTopics(ctx context.Context, s *survey.Survey) Finding {
	topics := s.Listing.Topics()
	finding := Finding{
		Subject: topicsSubject,
		Detail:  fmt.Sprintf("%d can be read, with %d partitions", len(topics), len(s.Logs)),
		Err:     s.Listing.Missing,
	}
	for _, topic := range topics {
		if finding.failed() {
			break
		}
		p := checkpoint.Partition{Topic: topic}
		anyRecord := checkpoint.Fingerprint{Offset: s.Logs[p].Start, Sum: 1}
		_, finding.Err = s.Source.Recognises(ctx, p, anyRecord)
	}
	return finding
}

func checkOffsets(ctx context.Context, s *survey.Survey) Finding {
	plan, err := s.Plan(ctx, s.Listing.Partitions)
	var lag int64
	for p, at := range plan.Positions {
		lag += s.Logs[p].Stable - at.Next
	}
	return Finding{Subject: "offsets", Detail: fmt.Sprintf("can resume, %d behind", max(0, lag)), Err: err}
}

func checkOnlyTable(ctx context.Context, s *survey.Survey, only route.Destination) Finding {
	table := s.Loaded[only.Table.String()]
	detail := " fits the configuration"
	if table.Schema == nil {
		detail = " will be created with its first row"
	}
	return Finding{Subject: "table", Detail: only.Table.String() + detail, Err: checkFits(ctx, table, only.Rules)}
}

// checkFits says why a table cannot be written under the rules.
func checkFits(ctx context.Context, table survey.Table, rules *route.Rules) error {
	if err := rules.CheckKey(table.Schema); err != nil {
		return err
	}
	return table.Handle.Accepts(ctx, rules.Layout)
}

func checkRecords(ctx context.Context, p *stream.Pipeline, s *survey.Survey) Finding {
	run, err := p.DryRun(ctx, s, checkMemory, checkedRecords)
	finding := Finding{Subject: "records", Err: errors.Join(append(run.Halts, err)...)}
	switch {
	case finding.failed():
	case run.Records == 0:
		finding.Detail = "none are waiting"
	case run.DeadLetters == run.Records:
		finding.Err = fmt.Errorf("the next %d records would all be dead letters; the first because: %s",
			run.Records, run.FirstReason)
	default:
		finding.Detail = fmt.Sprintf("the next %d halt no table, and %d would be dead letters",
			run.Records, run.DeadLetters)
	}
	return finding
}

// checkColumnNames looks for the configured column names in each partition's first and last records.
func checkColumnNames(ctx context.Context, p *stream.Pipeline, s *survey.Survey) error {
	config := tolerantDecoding(ctx, p)
	config.Names = p.Routes.ColumnNames()
	config.MaxCells = stream.CellLimit(checkMemory)
	decoder, err := events.NewDecoder(config)
	if err != nil {
		return err
	}
	seen := route.SeenColumns{}
	tables := newScratchTables(s)
	decode := func(chunk events.Chunk) error {
		return decoder.DecodeAll(chunk, tables.forTopic(chunk.Topic), func(_ events.Chunk, result events.Result) error {
			seen.Add(result.Matched)
			return nil
		})
	}
	for _, partition := range s.Listing.Partitions {
		log := s.Logs[partition]
		headEnd := min(log.Start+checkedRecords, log.Stable)
		tailStart := max(headEnd, log.Stable-checkedRecords)
		if err := s.Reread(ctx, partition, log.Start, headEnd, decode); err != nil {
			return err
		}
		if err := s.Reread(ctx, partition, tailStart, log.Stable, decode); err != nil {
			return err
		}
	}
	var inUse []route.TableInUse
	for name, rules := range tables.rules {
		inUse = append(inUse, route.TableInUse{Rules: rules, Schema: s.Loaded[name].Schema})
	}
	return seen.Check(inUse)
}
