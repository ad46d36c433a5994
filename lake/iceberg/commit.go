package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const (
	maxAttempts = 50
	// maxOutages is how many attempts may find the store or the catalog unavailable.
	maxOutages = 3
)

// Commit implements lake.Writer. It does not use iceberg-go's retry, which
// replays a commit without checking the offsets again.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.commit(ctx, move, newUploads()); err != nil {
		return w.table.wrap(w.table.asConflict(ctx, err))
	}
	w.base, w.pending, w.mayBeListed = w.offered, newPending(), false
	return nil
}

// commit prepares its first attempt while data is still storing the pending files.
func (w *writer) commit(ctx context.Context, move checkpoint.Move, data *errgroup.Group) (err error) {
	defer func() { err = cmp.Or(data.Wait(), err) }()
	if w.schema == nil {
		return errors.New("it does not exist, and no row has given it a schema")
	}
	if err := w.finishOpenFiles(data); err != nil {
		return err
	}
	t := w.table
	t.turn.Lock()
	defer t.turn.Unlock()
	// Every attempt has this id, so whichever of them lands is recognised.
	snapshotID := newSnapshotID()
	var failure error
	for attempt, outages := 0, 0; ; attempt++ {
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if head := t.head; head.metadata != nil && (head.metadata.SnapshotByID(snapshotID) != nil || move.LandedIn(t.state.Offsets)) {
			return t.catalog.mend(ctx, head)
		}
		// Without offsets, only its snapshot shows that an attempt has landed.
		if len(move.To) == 0 && w.mayBeListed && mayHaveExpired(t.head.metadata, w.offered.LastSequenceNumber()) {
			return fmt.Errorf("%w: snapshots have expired since a commit whose outcome is not known", lake.ErrConflict)
		}
		if outages == maxOutages {
			return failure
		}
		if attempt == maxAttempts {
			return fmt.Errorf("%w %d times in a row", lake.ErrConflict, attempt)
		}

		switch failure = w.attempt(ctx, move, snapshotID, data); {
		case data.Wait() != nil:
			return failure
		case errors.Is(failure, store.ErrUnavailable):
			outages++
		case !errors.Is(failure, ErrTaken) && !errors.Is(failure, errUnproven):
			return failure
		}
		backOff(attempt)
	}
}

func newSnapshotID() int64 { return 1 + rand.Int64N(math.MaxInt64-1) }

// attempt tries to publish the pending changes on the table's head.
func (w *writer) attempt(ctx context.Context, move checkpoint.Move, snapshotID int64, data *errgroup.Group) (err error) {
	t := w.table
	if t.state.Lost != nil && !move.Reset {
		return fmt.Errorf("%w: %w", lake.ErrConflict, t.state.Lost)
	}
	offsets, err := move.Apply(t.state.Offsets)
	if err != nil {
		return err
	}
	if err := errors.Join(w.checkBase(t.head.metadata), w.checkNotOrphaned(t.head.metadata)); err != nil {
		return err
	}
	builder, err := w.nextMetadata()
	if err != nil {
		return err
	}

	edit := &edit{snapshotID: snapshotID, schema: builder.CurrentSchema(), version: w.formatVersion(), data: data, uploads: newUploads()}
	listed := false
	defer func() {
		if _ = edit.uploads.Wait(); !listed {
			t.removeUnlisted(edit.written)
		}
	}()
	for _, f := range w.pending.finished {
		edit.added = append(edit.added, f.entry)
	}
	if err := w.prepareRemovals(ctx, edit); err != nil {
		return err
	}
	defer w.rollBackKeyChanges()
	removals, err := w.applyKeyChanges(ctx)
	if err != nil {
		return err
	}
	if err := w.removeRows(ctx, removals, edit); err != nil {
		return err
	}
	snapshot, err := w.writeSnapshot(ctx, edit)
	if err != nil {
		return err
	}
	if err := addSnapshot(builder, t.head.metadata, snapshot, offsets); err != nil {
		return err
	}
	metadata, err := builder.Build()
	if err != nil {
		return err
	}
	if err := cmp.Or(data.Wait(), edit.uploads.Wait()); err != nil {
		return err
	}

	w.offered = metadata
	head, err := t.catalog.publish(ctx, t.head, t.place, metadata)
	listed = !errors.Is(err, ErrTaken)
	w.mayBeListed = w.mayBeListed || listed
	if err != nil {
		return err
	}
	if err := t.adopt(ctx, head); err != nil {
		return err
	}
	w.confirmKeyChanges(edit, snapshot.SequenceNumber)
	t.removeUnlisted(edit.superseded)
	return nil
}

// prepareRemovals lists what a truncate removes, and readies the key index.
func (w *writer) prepareRemovals(ctx context.Context, edit *edit) error {
	t := w.table
	if c := w.pending.compaction; c != nil {
		return w.finishCompaction(ctx, c, edit)
	}
	if len(w.pending.cleared) > 0 && !w.pending.truncate {
		return w.removeCleared(ctx, edit)
	}
	if !w.pending.truncate {
		if len(w.pending.changes) == 0 {
			return nil
		}
		return t.keys.follow(ctx, t, w.schema)
	}
	if t.keys != nil {
		t.keys.clear()
	}
	files, err := t.liveFiles(ctx)
	if err == nil {
		edit.removed = append(append(edit.removed, files.data...), files.deletes...)
	}
	return err
}

func (w *writer) removeRows(ctx context.Context, removals []removal, edit *edit) error {
	switch {
	case len(removals) == 0:
		return nil
	case w.layout.Deletes == lake.DeleteRewrite:
		return w.rewriteFiles(ctx, removals, edit)
	case edit.version >= 3: // which forbids new position delete files
		return w.writeVectors(ctx, removals, edit)
	default:
		return w.writePositionDeletes(ctx, removals, edit)
	}
}

// checkBase refuses a head whose schema or partitioning is neither what the
// pending files built on nor what they need.
func (w *writer) checkBase(head table.Metadata) error {
	switch {
	case head == nil && w.base == nil:
		return nil
	case head == nil || w.base != nil && head.TableUUID() != w.base.TableUUID():
		return fmt.Errorf("%w: it was dropped", lake.ErrConflict)
	case w.home.url() != w.table.url():
		return fmt.Errorf("%w: it is now at %s", lake.ErrConflict, w.table.url())
	case !w.spec.Equals(head.PartitionSpec()):
		return fmt.Errorf("%w: it has new partitioning", lake.ErrConflict)
	}
	schema := head.CurrentSchema()
	untouched := w.base != nil && schema.ID == w.base.CurrentSchema().ID && head.LastColumnID() == w.base.LastColumnID()
	if !untouched && (head.LastColumnID() > w.schema.LastID || !writeSchema(w.schema, schema).Equals(schema)) {
		return fmt.Errorf("%w: it has a new schema", lake.ErrConflict)
	}
	return nil
}

func (w *writer) formatVersion() int {
	version := 2
	if w.layout.Deletes == lake.DeleteVectors {
		version = 3
	}
	if head := w.table.head.metadata; head != nil {
		version = max(version, head.Version())
	}
	return version
}

func (w *writer) specByID(id int) iceberg.PartitionSpec {
	if id == w.spec.ID() {
		return *w.spec
	}
	return *w.table.head.metadata.PartitionSpecByID(id)
}

// nextMetadata returns the head's metadata with the writer's schema, or a new table's.
func (w *writer) nextMetadata() (*table.MetadataBuilder, error) {
	t := w.table
	if head := t.head.metadata; head != nil {
		builder, err := table.MetadataBuilderFromBase(head, t.head.url)
		if err != nil {
			return nil, err
		}
		return builder, errors.Join(
			builder.SetFormatVersion(w.formatVersion()),
			setSchema(builder, writeSchema(w.schema, head.CurrentSchema())))
	}
	// table.NewMetadata would renumber the fields, which the files already carry.
	builder, err := table.NewMetadataBuilder(w.formatVersion())
	if err != nil {
		return nil, err
	}
	if err := setSchema(builder, writeSchema(w.schema, nil)); err != nil {
		return nil, err
	}
	unsorted := table.UnsortedSortOrder
	return builder, errors.Join(
		builder.SetUUID(w.draft.id),
		builder.SetLoc(w.draft.location),
		builder.AddSortOrder(&unsorted),
		builder.SetDefaultSortOrderID(lastAdded),
		builder.AddPartitionSpec(w.spec, true),
		builder.SetDefaultSpecID(lastAdded),
		builder.SetProperties(w.draft.properties))
}

// lastAdded is the metadata builder's id for whatever it was last given.
const lastAdded = -1

func setSchema(builder *table.MetadataBuilder, schema *iceberg.Schema) error {
	if err := builder.AddSchema(schema); err != nil {
		return err
	}
	return builder.SetCurrentSchemaID(lastAdded)
}

// addSnapshot makes the snapshot current, with the offsets in it and in the properties.
func addSnapshot(builder *table.MetadataBuilder, head table.Metadata, snapshot *table.Snapshot, offsets checkpoint.Offsets) error {
	text, err := json.Marshal(offsets)
	if err != nil {
		return err
	}
	snapshot.Summary.Properties[offsetsKey] = string(text)
	if head != nil {
		// Iceberg refuses a history that runs backwards, as it would after another host's clock.
		snapshot.TimestampMs = max(snapshot.TimestampMs, head.LastUpdatedMillis())
	}
	return errors.Join(
		builder.AddSnapshot(snapshot),
		builder.NewRetainingSnapshotRefUpdate(table.MainBranch, snapshot.SnapshotID, table.BranchRef).Apply(builder),
		builder.SetProperties(iceberg.Properties{
			offsetsKey:          string(text),
			snapshotIDKey:       strconv.FormatInt(snapshot.SnapshotID, 10),
			snapshotSequenceKey: strconv.FormatInt(snapshot.SequenceNumber, 10),
		}),
	)
}
