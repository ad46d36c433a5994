package hudi

import (
	"cmp"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/formats/parquet"
	"lakefeed/formats/parquet/external"
	"lakefeed/formats/rows"
)

const (
	// Logs are due for compaction once they have half as many rows as their base file, within these bounds.
	// The upper one limits the keys that a merge, here or in a reader, must remember.
	minLogRows, maxLogRows = 20_000, 1_000_000
	// They are also due at one file for each bytesPerLog of the base file, within these bounds,
	minLogs, maxLogs, bytesPerLog = 10, 100, 1 << 20
	// and after maxLogAge, so that read-optimized queries catch up.
	maxLogAge = time.Hour
	// compactionRows is how many rows a commit rewrites by choice, beyond as many as it brings.
	compactionRows = 1_000_000
	// compactionGroups is how many groups it rewrites by choice, beyond as many as it touches.
	compactionGroups = 16
	// A table's groups fall due together. Until their urgency is overdue they take turns, so that no commit
	// is long: it rewrites spreadFactor times the rows that it brings, or spreadRows if that is more.
	overdue, spreadFactor, spreadRows = 1.5, 4, 50_000

	rowGroupBytes = 16 << 20
)

// toRewrite chooses the groups that get a new base file in this commit.
func (w *writer) toRewrite(v *view, now time.Time) map[groupID]bool {
	chosen := map[groupID]bool{}
	for id := range w.pending.groups {
		// hudi-rs can miss a group that has only logs.
		chosen[id] = w.spec.Type == CopyOnWrite || w.committed(id) == nil
	}
	type candidate struct {
		groupID
		urgency float64
		rows    int64
	}
	var due []candidate
	reshaped, stale := v.shape != nil && !w.shape.extends(v.shape), w.spec.formatInstant(now.Add(-maxLogAge))
	for id, g := range w.groups {
		logs := len(g.Logs)
		logRows, _ := g.logged()
		if reshaped || w.committed(id) == nil && g.Base.Rows+logRows > 0 {
			chosen[id] = true
		}
		if p := w.pending.groups[id]; p != nil {
			logs, logRows = logs+1, logRows+p.rows
		}
		urgency := max(
			float64(logRows)/float64(min(max(g.Base.Rows/2, minLogRows), maxLogRows)),
			float64(logs)/float64(min(max(g.Base.Size/bytesPerLog, minLogs), maxLogs)+1))
		// Logs within the budget can wait, but not without end.
		chosen[id] = chosen[id] || logRows >= 2*maxLogRows || logs > 2*maxLogs
		if !chosen[id] && (urgency >= 1 || len(g.Logs) > 0 && (g.Instant < stale || g.Instant <= w.compactUpTo)) {
			due = append(due, candidate{id, urgency, g.Base.Rows + logRows})
		}
	}
	slices.SortFunc(due, func(a, b candidate) int { return cmp.Compare(b.urgency, a.urgency) })
	brought, rewritten := w.pending.puts+w.pending.deletes, int64(0)
	for i, c := range due {
		budget := compactionRows + brought
		if c.urgency >= 1 && c.urgency < overdue && w.compactUpTo == "" {
			budget = min(budget, max(spreadFactor*brought, spreadRows))
		}
		if rewritten += c.rows; i > 0 && rewritten > budget || i == compactionGroups+len(w.pending.groups) {
			break
		}
		chosen[c.groupID] = true
	}
	return chosen
}

// stageBase merges sources into g's base file. Rows keep their commit time, and tombstones go.
func (w *writer) stageBase(g *group, sources []source) (base block, err error) {
	// Spark refuses a file with a date before 1582 unless its footer names the calendar.
	footer := external.ProlepticMetadata()
	footer["parquet.avro.schema"] = w.shape.avro
	// Decimals are stored as Avro's fixed, which is what the table's schema says.
	options := parquet.Options{Forms: map[int]parquet.Form{}, Metadata: footer}
	addDecimalForms(options.Forms, w.shape.file.Fields)
	base.span, err = w.pending.stage.add(func(out io.Writer) error {
		file := options.NewWriter(out, w.shape.file)
		// One row group is encoded while the next is merged.
		var encoding errgroup.Group
		err := w.mergeRowGroups(g, sources, func(batches []rows.Batch) error {
			err := encoding.Wait()
			if err == nil {
				encoding.Go(func() error { return file.WriteRowGroup(batches) })
			}
			return err
		})
		if err = cmp.Or(encoding.Wait(), err); err != nil {
			return err
		}
		summary, err := file.Close()
		base.Rows = summary.Rows
		return err
	})
	return base, err
}

func addDecimalForms(forms map[int]parquet.Form, fields []rows.Field) {
	for _, f := range fields {
		if addDecimalForms(forms, f.Type.Fields); f.Type.Kind == rows.Decimal {
			forms[f.ID] = parquet.Form{DecimalBytes: parquet.DecimalBytes(f.Type.Precision)}
		}
	}
}

func (w *writer) mergeRowGroups(g *group, sources []source, write func([]rows.Batch) error) error {
	var batches []rows.Batch
	var size int64
	for seen, err := range latest(sources, without(w.shape.change, partitionPathID, fileNameID), len(w.schema.Key) > 0) {
		if err != nil {
			return err
		}
		if len(seen.live) == 0 {
			continue
		}
		batch := w.baseRows(g, seen.liveRows())
		if batches, size = append(batches, batch), size+batch.Size(); size >= rowGroupBytes {
			if err := write(batches); err != nil {
				return err
			}
			batches, size = nil, 0
		}
	}
	return write(batches)
}

func (w *writer) baseRows(g *group, merged rows.Batch) rows.Batch {
	out := rows.Batch{Schema: w.shape.file, Len: merged.Len}
	for _, f := range out.Schema.Fields {
		switch f.ID {
		case partitionPathID:
			out.Columns = append(out.Columns, repeatText(g.Partition, out.Len))
		case fileNameID:
			out.Columns = append(out.Columns, repeatText(g.baseName(), out.Len))
		default:
			out.Columns = append(out.Columns, merged.Column(f.ID))
		}
	}
	return out
}
