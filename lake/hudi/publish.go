package hudi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
)

const (
	// requestsAtOnce bounds one table's concurrent store requests, and copiesAtOnce its uploads, which hold memory.
	requestsAtOnce, copiesAtOnce = 8, 2
	copyBytes                    = 2 << 20
	keptRecords                  = 10
	// sweepEvery is the number of commits between looks for orphaned stages.
	sweepEvery = 64
)

// publication is all that it takes to publish a decided commit. Whoever does so writes the same bytes.
type publication struct {
	Stage  string       `json:"stage"`
	Chunks int64        `json:"chunks"`
	Files  []stagedFile `json:"files,omitempty"`
	// LogSchema goes into the header of each log block.
	LogSchema string `json:"logSchema,omitempty"`
	// Partitions are the new ones.
	Partitions []string `json:"partitions,omitempty"`
	// Expired holds the files that no instant of the timeline reads any more.
	Expired  []string        `json:"expired,omitempty"`
	Metadata json.RawMessage `json:"metadata"`
}

// stagedFile is a base file or a log file, with the spans of the stage that it is made of.
type stagedFile struct {
	Path  string  `json:"path"`
	Log   bool    `json:"log,omitempty"`
	Parts []block `json:"parts"`
}

func (f *stagedFile) size() (size int64) {
	for _, part := range f.Parts {
		size += part.Size
	}
	return size
}

func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// finishHead publishes the newest record, unless its writer has.
func (t *Table) finishHead(ctx context.Context) error {
	for t.head.exists() && !t.published(t.head) {
		if err := t.publish(ctx, t.head, t.storedStage(ctx, &t.head.Publication)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) published(r *record) bool {
	return r.Number < t.head.Number || slices.Contains(t.listed, r.Spec.instantName(r.instant()))
}

func (t *Table) publish(ctx context.Context, r *record, from *stage) error {
	failure := t.place(ctx, r, from)
	if err := t.refresh(ctx); err != nil {
		return errors.Join(failure, err)
	}
	switch {
	case !t.head.exists():
		return errors.Join(failure, errors.New("it was dropped"))
	case t.published(r): // perhaps by a rival, who then removed the stage
	case errors.Is(failure, store.ErrNotFound):
		return fmt.Errorf("commit %s was taken off its timeline, so its offsets do not match its rows; mirror into a new table: %w", r.instant(), failure)
	case failure != nil:
		return failure
	default:
		return fmt.Errorf("commit %s is not on its timeline, though it was just written", r.instant())
	}
	from.remove()
	if err := t.retract(ctx, r); err != nil {
		return err
	}
	if r.Number%sweepEvery == 0 && t.published(t.head) {
		if err := t.sweepStages(ctx); err != nil {
			return err
		}
	}
	return t.pruneRecords(ctx)
}

// place writes the instant last, so that its presence proves the rest done, cleaning included.
func (t *Table) place(ctx context.Context, r *record, from *stage) error {
	p := &r.Publication
	if r.Number == 1 {
		if err := t.store.Put(ctx, t.root+timelineFolder+propertiesName, tableProperties(t.name, r)); err != nil {
			return err
		}
	}
	if err := inParallel(ctx, len(p.Partitions), func(ctx context.Context, i int) error {
		return t.store.Put(ctx, t.root+path.Join(p.Partitions[i], partitionMetadataName), partitionMetadata(r))
	}); err != nil {
		return err
	}
	large := make(chan struct{}, copiesAtOnce)
	if err := inParallel(ctx, len(p.Files), func(ctx context.Context, i int) error {
		if p.Files[i].size() > copyBytes {
			large <- struct{}{}
			defer func() { <-large }()
		}
		return t.copyFile(ctx, r, &p.Files[i], from)
	}); err != nil {
		return err
	}
	if err := t.trimTimeline(ctx, r); err != nil {
		return err
	}
	if err := t.deleteFiles(ctx, p.Expired); err != nil {
		return err
	}
	return t.store.Put(ctx, t.root+timelineFolder+r.Spec.instantName(r.instant()), p.Metadata)
}

func (t *Table) copyFile(ctx context.Context, r *record, file *stagedFile, from *stage) error {
	upload, err := t.store.Create(ctx, t.root+file.Path)
	if err != nil {
		return err
	}
	defer upload.Abort()
	buffer := make([]byte, min(file.size(), copyBytes))
	for _, part := range file.Parts {
		var before, after []byte
		if file.Log {
			before, after = frame(r.instant(), r.Publication.LogSchema, part)
		}
		_, err = upload.Write(before)
		for done := int64(0); err == nil && done < part.Size; done += copyBytes {
			piece := buffer[:min(part.Size-done, copyBytes)]
			if _, err = from.ReadAt(piece, part.Offset+done); err == nil {
				_, err = upload.Write(piece)
			}
		}
		if err == nil {
			_, err = upload.Write(after)
		}
		if err != nil {
			return err
		}
	}
	return upload.Commit()
}

// trimTimeline deletes one instant at a time, oldest first: Spark hides the files of an instant that is missing between two others.
func (t *Table) trimTimeline(ctx context.Context, r *record) error {
	for _, name := range t.listed {
		if r.trimmed(name) {
			if err := t.store.Delete(ctx, t.root+timelineFolder+name); err != nil {
				return err
			}
		}
	}
	t.listed = slices.DeleteFunc(t.listed, r.trimmed)
	return nil
}

// deleteFiles deletes logs before base files, because hudi-rs refuses logs whose base is gone.
func (t *Table) deleteFiles(ctx context.Context, paths []string) error {
	for _, logs := range []bool{true, false} {
		if err := inParallel(ctx, len(paths), func(ctx context.Context, i int) error {
			if strings.HasPrefix(path.Base(paths[i]), ".") != logs {
				return nil
			}
			return t.store.Delete(ctx, t.root+paths[i])
		}); err != nil {
			return err
		}
	}
	return nil
}

// retract takes back what a writer has published after sleeping until others had trimmed its commit.
func (t *Table) retract(ctx context.Context, r *record) error {
	if !t.head.trimmed(r.Spec.instantName(r.instant())) {
		return nil
	}
	if err := t.trimTimeline(ctx, t.head); err != nil {
		return err
	}
	var placed []string
	for _, file := range r.Publication.Files {
		placed = append(placed, file.Path)
	}
	return t.deleteFiles(ctx, t.head.unneeded(placed))
}

func (t *Table) pruneRecords(ctx context.Context) error {
	old := slices.DeleteFunc(slices.Clone(t.numbers), func(number int64) bool { return number > t.head.Number-keptRecords })
	return inParallel(ctx, len(old), func(ctx context.Context, i int) error { return t.store.Delete(ctx, t.recordKey(old[i])) })
}
