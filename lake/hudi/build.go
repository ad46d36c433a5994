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

// lineageLength bounds record.Lineage. For that many commits, a writer can still tell whether its own landed.
const lineageLength = 200

// builder makes the record of the pending changes, and stages the base and log files that the record lists.
type builder struct {
	*writer
	// view reads the files of the parent record.
	view *view
	next *record
	// instant is the commit's entry in the timeline.
	instant instant
	// stats describe the new files by partition, for Hudi's commit metadata.
	stats map[string][]writeStat
}

// build returns the record that follows w.parent. When it returns, the record's new files are stored in the stage.
func (w *writer) build(ctx context.Context, offsets checkpoint.Offsets) (*record, error) {
	now := time.Now()
	b := w.newBuilder(ctx, offsets)
	if err := b.addGroups(w.planRewrites(b.view, now)); err != nil {
		return nil, err
	}
	if err := w.pending.stage.flush(); err != nil {
		return nil, err
	}

	publication := &b.next.Publication
	publication.Stage = stageName(b.next.Number, w.pending.id)
	publication.Chunks = w.pending.stage.chunk
	publication.Partitions = b.newPartitions()
	b.instant.Files = int64(len(publication.Files))
	b.instant.Decided = time.Now().UTC().Truncate(time.Millisecond)
	timeline := slices.Concat(w.parent.Timeline, []instant{b.instant})
	b.next.Timeline, publication.Expired = w.expireInstants(timeline, now)
	var err error
	publication.Metadata, err = commitMetadata(b.instant.Operation, b.stats, w.storedSchema, offsets)
	return b.next, err
}

func (w *writer) newBuilder(ctx context.Context, offsets checkpoint.Offsets) *builder {
	p := &w.pending
	ancestors := w.parent.Lineage[max(0, len(w.parent.Lineage)-lineageLength+1):]
	return &builder{
		writer: w,
		view:   w.table.view(ctx, w.parent),
		stats:  map[string][]writeStat{},
		instant: instant{
			Time:        p.instant,
			Operation:   w.operation(),
			Puts:        p.puts,
			Deletes:     p.deletes,
			KeptOffsets: maps.Equal(offsets, w.parent.Offsets),
		},
		next: &record{
			Format:  recordFormat,
			Number:  w.parent.Number + 1,
			Lineage: slices.Concat(ancestors, []string{p.id}),
			Spec:    *w.spec,
			Schema:  lake.SchemaJSON{Schema: w.schema},
			Offsets: offsets,
		},
	}
}

// addGroups adds every file group to the record. rewrite is the result of planRewrites.
func (b *builder) addGroups(rewrite map[groupID]bool) error {
	ids := slices.SortedFunc(maps.Keys(rewrite), groupID.compare)
	// Logs come first, so that their upload overlaps with merging the base files.
	for _, newBase := range []bool{false, true} {
		for _, id := range ids {
			if id == noGroup || rewrite[id] != newBase {
				continue
			}
			if err := b.addGroup(id, newBase); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(b.next.Groups, func(x, y group) int { return x.compare(y.groupID) })
	return nil
}

func (a groupID) compare(b groupID) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Bucket, b.Bucket))
}

// operation returns Hudi's name for what the commit does.
func (w *writer) operation() string {
	if len(w.schema.Key) == 0 && !w.pending.truncate && len(w.pending.cleared) == 0 {
		return "INSERT"
	}
	return "UPSERT"
}

func (b *builder) addGroup(id groupID, newBase bool) (err error) {
	switch {
	case newBase:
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

// addBase starts a new slice with a new base file. A group that is emptied needs one too, or readers would keep reading
// its previous slice.
func (b *builder) addBase(id groupID) error {
	g := group{groupID: id, Instant: b.instant.Time}
	old := b.groups[id]
	stat := writeStat{PrevCommit: "null"}
	if old != nil {
		g.FileID = old.FileID
		stat.PrevCommit = old.Instant
		b.instant.Replaced = append(b.instant.Replaced, old.paths()...)
	} else {
		g.FileID = b.pending.groups[id].fileID
	}
	staged, err := b.stageBase(&g, b.sources(b.view, id))
	if err != nil || (old == nil && staged.Rows == 0) {
		return err
	}
	g.Base = block{span: span{Size: staged.Size}, Rows: staged.Rows}
	stat.NumWrites = staged.Rows
	stat.FileSizeInBytes = staged.Size
	b.add(&g, stagedFile{Path: g.path(g.baseName()), Parts: []block{staged}}, stat)
	return nil
}

// addLog adds one log file, with a block for each piece.
func (b *builder) addLog(id groupID) error {
	g := *b.groups[id]
	name := g.logName(len(g.Logs))
	file := stagedFile{Path: g.path(name), Log: true}
	stat := writeStat{
		PrevCommit: g.Instant,
		logStat:    &logStat{LogVersion: len(g.Logs) + 1, BaseFile: g.baseName(), LogFiles: []string{name}},
	}
	var blocks []block
	for _, piece := range b.pending.groups[id].pieces {
		staged, err := b.stageLogBlock(id, piece)
		if err != nil {
			return err
		}
		before, after := logBlockFrame(b.instant.Time, b.storedSchema.avro, staged)
		// The same block has one offset in the stage, and another in the log file.
		inFile := staged
		inFile.Offset = stat.FileSizeInBytes + int64(len(before))
		file.Parts = append(file.Parts, staged)
		blocks = append(blocks, inFile)
		stat.NumWrites += staged.Rows
		stat.FileSizeInBytes = inFile.Offset + inFile.Size + int64(len(after))
	}
	// g.Logs shares its array with the parent record, which must not change.
	g.Logs = append(slices.Clip(g.Logs), blocks)
	b.next.Publication.LogSchema = b.storedSchema.avro
	b.add(&g, file, stat)
	return nil
}

// add records a group with its new file, and completes the file's statistics.
func (b *builder) add(g *group, file stagedFile, stat writeStat) {
	if p := b.pending.groups[g.groupID]; p != nil {
		for _, piece := range p.pieces {
			stat.NumDeletes += piece.deletes
		}
		// An upsert does not learn whether its key had a row, so all puts to an existing group count as updates.
		puts := p.rows - stat.NumDeletes
		if len(b.schema.Key) > 0 && b.committedSlice(g.groupID) != nil {
			stat.NumUpdateWrites = puts
		} else {
			stat.NumInserts = puts
		}
	}
	stat.FileID = g.FileID
	stat.Path = file.Path
	stat.PartitionPath = g.Partition
	stat.TotalWriteBytes = stat.FileSizeInBytes
	b.stats[g.Partition] = append(b.stats[g.Partition], stat)
	b.next.Groups = append(b.next.Groups, *g)
	b.next.Publication.Files = append(b.next.Publication.Files, file)
}

// newPartitions returns the partitions that the parent record does not have.
func (b *builder) newPartitions() (partitions []string) {
	known := map[string]bool{}
	for _, g := range b.parent.Groups {
		known[g.Partition] = true
	}
	for _, g := range b.next.Groups {
		if !known[g.Partition] {
			known[g.Partition] = true
			partitions = append(partitions, g.Partition)
		}
	}
	return partitions
}
