package hudi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake/maintain"
)

const (
	// requestsAtOnce bounds one table's concurrent store requests.
	requestsAtOnce = 8
	// Files are copied copyBytes at a time. Uploads hold memory, so at most largeCopiesAtOnce files larger than that
	// are copied in parallel.
	copyBytes         = 2 << 20
	largeCopiesAtOnce = 2
	// keptRecords is how many of the newest records stay in the store.
	keptRecords = 10
	// commitsPerSweep is the number of commits between searches for dead stages.
	commitsPerSweep = 64
)

// publication holds all that is needed to publish a decided commit, so that any writer would write the same bytes.
type publication struct {
	// Stage is the stage's name, and Chunks the number of its objects.
	Stage  string       `json:"stage"`
	Chunks int64        `json:"chunks"`
	Files  []stagedFile `json:"files,omitempty"`
	// LogSchema goes into the header of each log block.
	LogSchema string `json:"logSchema,omitempty"`
	// Partitions holds the paths of the partitions that the commit creates.
	Partitions []string `json:"partitions,omitempty"`
	// Expired holds the files that no instant of the timeline reads any more.
	Expired []string `json:"expired,omitempty"`
	// Metadata is the content of the instant's file.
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

// inParallel calls do for 0 to count-1, with a few requests at a time.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// publishHead publishes the newest record, unless that has been done. It loops because publish refreshes the head, and
// may find a newer record that is not published either.
func (t *Table) publishHead(ctx context.Context) error {
	for t.head.exists() && !t.isPublished(t.head) {
		if err := t.publish(ctx, t.head, t.storedStage(ctx, &t.head.Publication)); err != nil {
			return err
		}
	}
	return nil
}

// isPublished reports whether Hudi's readers see a record's commit. Every record before the head is published, because
// a writer publishes the head before it stores the next record.
func (t *Table) isPublished(r *record) bool {
	return r.Number < t.head.Number || slices.Contains(t.timelineNames, r.Spec.instantName(r.instant()))
}

// publish makes a decided commit visible to Hudi's readers, and then removes what is no longer needed.
func (t *Table) publish(ctx context.Context, r *record, from *stage) error {
	failure := t.writeCommit(ctx, r, from)
	if err := t.refresh(ctx); err != nil {
		return errors.Join(failure, err)
	}
	if err := t.checkPublished(r, failure); err != nil {
		return err
	}

	var removing errgroup.Group
	removing.Go(func() error { return t.pruneRecords(ctx) })
	from.remove()
	if err := removing.Wait(); err != nil {
		return err
	}
	if err := t.retractIfExpired(ctx, r); err != nil {
		return err
	}
	if r.Number%commitsPerSweep == 0 && t.isPublished(t.head) {
		return t.sweepStages(ctx)
	}
	return nil
}

// checkPublished returns an error unless the refreshed table shows r as published. failure is writeCommit's error, and
// only serves to explain.
func (t *Table) checkPublished(r *record, failure error) error {
	switch {
	case !t.head.exists():
		return errors.Join(failure, errors.New("it was dropped"))
	case t.isPublished(r):
		return nil // if writeCommit failed, another writer was quicker, and removed the stage
	case errors.Is(failure, store.ErrNotFound):
		return fmt.Errorf("commit %s was taken off its timeline, so its offsets do not match its rows; "+
			"mirror into a new table: %w", r.instant(), failure)
	case failure != nil:
		return failure
	}
	return fmt.Errorf("commit %s is not on its timeline, though it was just written", r.instant())
}

// writeCommit copies a record's files into place, deletes what the record expires, and writes its instant. The instant
// comes last, so that its presence proves the rest done.
func (t *Table) writeCommit(ctx context.Context, r *record, from *stage) error {
	var expiring errgroup.Group
	expiring.Go(func() error { return t.deleteExpired(ctx, r, r.Publication.Expired) })
	err := t.writeFiles(ctx, r, from)
	if err = cmp.Or(err, expiring.Wait()); err != nil {
		return err
	}
	return t.store.Put(ctx, t.root+timelineFolder+r.Spec.instantName(r.instant()), r.Publication.Metadata)
}

// writeFiles writes the files that mark a new table and new partitions, and then those from the stage.
func (t *Table) writeFiles(ctx context.Context, r *record, from *stage) error {
	p := &r.Publication
	if r.Number == 1 {
		if err := t.store.Put(ctx, t.root+timelineFolder+propertiesName, tableProperties(t.name, r)); err != nil {
			return err
		}
	}
	err := inParallel(ctx, len(p.Partitions), func(ctx context.Context, i int) error {
		return t.store.Put(ctx, t.root+path.Join(p.Partitions[i], partitionMetadataName), partitionMetadata(r))
	})
	if err != nil {
		return err
	}
	largeCopies := make(chan struct{}, largeCopiesAtOnce)
	return inParallel(ctx, len(p.Files), func(ctx context.Context, i int) error {
		if p.Files[i].size() > copyBytes {
			largeCopies <- struct{}{}
			defer func() { <-largeCopies }()
		}
		return t.copyFile(ctx, r, &p.Files[i], from)
	})
}

// copyFile copies a file from the stage into the table. Each part of a log file gets the frame of a log block.
func (t *Table) copyFile(ctx context.Context, r *record, file *stagedFile, from *stage) error {
	upload, err := t.store.Create(ctx, t.root+file.Path)
	if err != nil {
		return err
	}
	defer upload.Abort()
	buffer := make([]byte, min(file.size(), copyBytes))
	for _, part := range file.Parts {
		var header, footer []byte
		if file.Log {
			header, footer = logBlockFrame(r.instant(), r.Publication.LogSchema, part)
		}
		if _, err := upload.Write(header); err != nil {
			return err
		}
		if err := copySpan(upload, from, part.span, buffer); err != nil {
			return err
		}
		if _, err := upload.Write(footer); err != nil {
			return err
		}
	}
	return upload.Commit()
}

// copySpan copies a span of the stage to an upload. Unlike io.Copy, it fails if the stage ends before the span does.
func copySpan(to store.Upload, from *stage, s span, buffer []byte) error {
	for done := int64(0); done < s.Size; done += copyBytes {
		part := buffer[:min(s.Size-done, copyBytes)]
		if _, err := from.ReadAt(part, s.Offset+done); err != nil {
			return err
		}
		if _, err := to.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// deleteExpired deletes the instants that have left a record's timeline, and then the files at paths.
func (t *Table) deleteExpired(ctx context.Context, r *record, paths []string) error {
	// Instants go one at a time, oldest first. Spark hides the files of an instant that is missing between two others.
	for _, name := range t.timelineNames {
		if !r.hasExpired(name) {
			continue
		}
		if err := t.store.Delete(ctx, t.root+timelineFolder+name); err != nil {
			return err
		}
	}
	t.timelineNames = slices.DeleteFunc(t.timelineNames, r.hasExpired)
	return t.deleteFiles(ctx, paths)
}

// deleteFiles is deleteKeys for paths within the table.
func (t *Table) deleteFiles(ctx context.Context, paths []string) error {
	keys := make([]string, len(paths))
	for i, at := range paths {
		keys[i] = t.root + at
	}
	return t.deleteKeys(ctx, keys)
}

// deleteKeys deletes objects by their keys in the store. Logs, whose names start with a dot, go before base files,
// because hudi-rs refuses logs whose base is gone.
func (t *Table) deleteKeys(ctx context.Context, keys []string) error {
	var logs, others []string
	for _, key := range keys {
		if strings.HasPrefix(path.Base(key), ".") {
			logs = append(logs, key)
		} else {
			others = append(others, key)
		}
	}
	if err := maintain.DeleteKeys(ctx, t.store, logs); err != nil {
		return err
	}
	return maintain.DeleteKeys(ctx, t.store, others)
}

// retractIfExpired deletes r's instant and unneeded files if the head has already expired r. That happens when a writer
// stalls in publish, and then writes them again after other writers have deleted them.
func (t *Table) retractIfExpired(ctx context.Context, r *record) error {
	if !t.head.hasExpired(r.Spec.instantName(r.instant())) {
		return nil
	}
	needed := t.head.neededPaths()
	var unneeded []string
	for _, file := range r.Publication.Files {
		if !needed[file.Path] {
			unneeded = append(unneeded, file.Path)
		}
	}
	return t.deleteExpired(ctx, t.head, unneeded)
}

// pruneRecords deletes the listed records, except for the newest keptRecords.
func (t *Table) pruneRecords(ctx context.Context) error {
	var keys []string
	for _, number := range t.recordNumbers {
		if number <= t.head.Number-keptRecords {
			keys = append(keys, t.recordKey(number))
		}
	}
	return maintain.DeleteKeys(ctx, t.store, keys)
}
