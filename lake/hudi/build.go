package hudi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// lineageLength is how many commits later a writer can still tell whether its own landed.
const lineageLength = 200

// builder makes the record of the pending changes, staging the files that are still missing.
type builder struct {
	*writer
	view  *view
	next  *record
	this  instant
	stats map[string][]writeStat
}

func (w *writer) build(ctx context.Context, offsets checkpoint.Offsets) (*record, error) {
	p, now := &w.pending, time.Now()
	b := &builder{
		writer: w, view: w.table.view(ctx, w.base), stats: map[string][]writeStat{},
		this: instant{Time: p.instant, Operation: w.operation(), Puts: p.puts, Deletes: p.deletes},
		next: &record{
			Format: recordFormat, Number: w.base.Number + 1, Spec: *w.spec, Schema: lake.SchemaJSON{Schema: w.schema},
			Offsets: offsets,
			Lineage: slices.Concat(w.base.Lineage[max(0, len(w.base.Lineage)-lineageLength+1):], []string{p.id}),
		},
	}
	b.this.KeptOffsets = maps.Equal(offsets, w.base.Offsets)
	rewrite := w.toRewrite(b.view, now)
	ids := slices.SortedFunc(maps.Keys(rewrite), groupID.compare)
	// Logs come first, so that they are stored while the base files are merged.
	for _, bases := range []bool{false, true} {
		for _, id := range ids {
			if id == nowhere || rewrite[id] != bases {
				continue
			}
			if err := b.addGroup(id, bases); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(b.next.Groups, func(x, y group) int { return x.compare(y.groupID) })
	if err := p.stage.flush(); err != nil {
		return nil, err
	}

	out := &b.next.Publication
	out.Stage, out.Chunks, out.Partitions = stageName(b.next.Number, p.id), p.stage.chunk, b.newPartitions()
	b.this.Files, b.this.Decided = int64(len(out.Files)), time.Now().UTC().Truncate(time.Millisecond)
	b.next.Timeline, out.Expired = w.expireInstants(slices.Concat(w.base.Timeline, []instant{b.this}), now)
	var err error
	out.Metadata, err = commitMetadata(b.this.Operation, b.stats, w.shape, offsets)
	return b.next, err
}

func (a groupID) compare(b groupID) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Bucket, b.Bucket))
}

func (w *writer) operation() string {
	if len(w.schema.Key) == 0 && !w.pending.truncate && len(w.pending.cleared) == 0 {
		return "INSERT"
	}
	return "UPSERT"
}

func (b *builder) addGroup(id groupID, rewrite bool) (err error) {
	switch {
	case rewrite:
		err = b.addBase(id)
	case b.pending.groups[id] != nil:
		err = b.addLog(id)
	default:
		b.next.Groups = append(b.next.Groups, *b.groups[id])
	}
	if err != nil {
		return err
	}
	return b.pending.stage.sendEarly()
}

// addBase starts a new slice. A group that is emptied needs one too, or readers would go on with the last.
func (b *builder) addBase(id groupID) error {
	g, old := group{groupID: id, Instant: b.this.Time}, b.groups[id]
	stat := writeStat{PrevCommit: "null"}
	if old != nil {
		g.FileID, stat.PrevCommit = old.FileID, old.Instant
		b.this.Replaced = append(b.this.Replaced, old.paths()...)
	} else {
		g.FileID = b.pending.groups[id].fileID
	}
	staged, err := b.stageBase(&g, b.sources(b.view, id))
	if err != nil || old == nil && staged.Rows == 0 {
		return err
	}
	g.Base = block{span: span{Size: staged.Size}, Rows: staged.Rows}
	stat.NumWrites, stat.FileSizeInBytes = staged.Rows, staged.Size
	b.add(&g, stagedFile{Path: g.path(g.baseName()), Parts: []block{staged}}, stat)
	return nil
}

// addLog adds one log file, with a block for each piece.
func (b *builder) addLog(id groupID) error {
	g := *b.groups[id]
	name := g.logName(len(g.Logs))
	file := stagedFile{Path: g.path(name), Log: true}
	stat := writeStat{PrevCommit: g.Instant, logStat: &logStat{LogVersion: len(g.Logs) + 1, BaseFile: g.baseName(), LogFiles: []string{name}}}
	var blocks []block
	for _, piece := range b.pending.groups[id].pieces {
		staged, err := b.logBlock(id, piece)
		if err != nil {
			return err
		}
		before, after := frame(b.this.Time, b.shape.avro, staged)
		placed := staged
		placed.Offset = stat.FileSizeInBytes + int64(len(before))
		file.Parts, blocks = append(file.Parts, staged), append(blocks, placed)
		stat.NumWrites, stat.FileSizeInBytes = stat.NumWrites+staged.Rows, placed.Offset+placed.Size+int64(len(after))
	}
	g.Logs, b.next.Publication.LogSchema = append(slices.Clip(g.Logs), blocks), b.shape.avro
	b.add(&g, file, stat)
	return nil
}

func (b *builder) add(g *group, file stagedFile, stat writeStat) {
	if p := b.pending.groups[g.groupID]; p != nil {
		for _, piece := range p.pieces {
			stat.NumDeletes += piece.deletes
		}
		// An upsert does not learn whether its key had a row.
		if puts := p.rows - stat.NumDeletes; len(b.schema.Key) > 0 && b.committed(g.groupID) != nil {
			stat.NumUpdateWrites = puts
		} else {
			stat.NumInserts = puts
		}
	}
	stat.FileID, stat.Path, stat.PartitionPath, stat.TotalWriteBytes = g.FileID, file.Path, g.Partition, stat.FileSizeInBytes
	b.stats[g.Partition] = append(b.stats[g.Partition], stat)
	b.next.Groups, b.next.Publication.Files = append(b.next.Groups, *g), append(b.next.Publication.Files, file)
}

func (b *builder) newPartitions() (partitions []string) {
	known := map[string]bool{}
	for _, g := range b.base.Groups {
		known[g.Partition] = true
	}
	for _, g := range b.next.Groups {
		if !known[g.Partition] {
			known[g.Partition], partitions = true, append(partitions, g.Partition)
		}
	}
	return partitions
}
