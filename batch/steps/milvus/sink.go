package milvus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"lakefeed/batch/flow"
	"lakefeed/connectors/milvus"
	"lakefeed/formats/rows"
)

// requestBytes bounds a request's size, even if it has fewer than batchSize rows. Milvus's default limit is 64 MiB.
const requestBytes = 8 << 20

// sink sends requests one after another.
type sink struct {
	*writer
	ctx      context.Context
	progress *flow.Progress
	client   *milvus.Client
	// schema is the collection's, or the one that it will be created with. exists says that the collection was there at
	// the start.
	schema *milvus.Schema
	exists bool
	// converter is nil if the input's columns are unknown.
	converter *converter
	target    milvus.Target

	// These two are set by Prepare. dimensionErr is from any row whose vector had the wrong dimension.
	hasGoodRow   atomic.Bool
	dimensionErr atomic.Pointer[error]

	// begun is set once begin has been called.
	begun bool
	// staging names a collection that Abort must drop.
	staging string
	// written and bytes count the rows that were sent.
	written, bytes int64
	filling        request
}

// request holds the rows of the next request, as picks from batches.
type request struct {
	batches []rows.Batch
	picks   []rows.Ref
	// positions maps each primary key to its index in picks. Milvus refuses or doubles a key that one upsert has twice.
	positions map[string]int
	// count and bytes include the rows that a later one with their key has replaced.
	count, bytes int64
}

func (w *writer) Open(ctx context.Context, r *flow.Run, from *rows.Schema) (flow.Sink, error) {
	client, err := milvus.Connect(ctx, w.access)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", w, err)
	}
	s := &sink{writer: w, ctx: ctx, progress: r.Progress, client: client}
	if err := s.plan(r, from); err != nil {
		client.Close()
		return nil, s.wrap(err)
	}
	return s, nil
}

// plan reads the collection's schema, and works out how the input's rows become its rows.
func (s *sink) plan(r *flow.Run, from *rows.Schema) (err error) {
	s.schema, s.exists, err = s.resolveSchema(s.ctx, s.client)
	if err != nil {
		return err
	}
	isPartitionKey := func(f milvus.Field) bool { return f.PartitionKey }
	if s.partition != "" && slices.ContainsFunc(s.schema.Fields, isPartitionKey) {
		return errors.New("it has a partition key, which chooses each row's partition: remove partition")
	}
	if s.createsCollection() {
		r.Notes.Addf("the new collection has no index: create one and load the collection before searching it")
	}
	s.target = milvus.Target{Collection: s.collection, Partition: s.partition, Upsert: s.mode != insert}
	if len(from.Fields) == 0 {
		return nil
	}
	s.converter, err = s.newConverter(r, from, s.schema)
	if err != nil {
		return err
	}
	if s.converter.key < 0 && s.mode == upsert {
		return errors.New("upsert needs a column for the primary key, which here has autoId: set writeMode to insert")
	}
	s.target.Upsert = s.target.Upsert && s.converter.key >= 0
	if len(s.converter.dynamic) > 0 {
		r.Notes.Addf("%s will be stored as dynamic fields", fieldNames(s.converter.dynamic))
	}
	return nil
}

func (s *sink) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", s.writer, err)
}

// createsCollection reports whether the run makes a new collection.
func (s *sink) createsCollection() bool { return !s.exists || s.createMode == recreate }

func (s *sink) String() string {
	mode := insert
	if s.target.Upsert {
		mode = upsert
	}
	if s.createMode == recreate {
		mode = recreate + ", " + mode
	}
	return fmt.Sprintf("%v (%s)", s.writer, mode)
}

// Ordered is true for upserts, so that the last row of a key in the input wins.
func (s *sink) Ordered() bool { return s.target.Upsert }

// ReplacesData implements flow.Sink.
func (s *sink) ReplacesData(context.Context) (bool, error) {
	return s.exists && s.createMode == recreate, nil
}

// Probe may create a staging collection, which Abort drops.
func (s *sink) Probe(ctx context.Context) error {
	if err := s.checkDimension(); err != nil {
		return s.wrap(err)
	}
	target := s.target
	if s.createsCollection() {
		if err := s.createStaging(ctx); err != nil {
			return s.wrap(err)
		}
		target.Collection = s.staging
	}
	return s.wrap(s.client.MayWrite(ctx, target))
}

// checkDimension fails if no row is good and some have the wrong dimension. That is a mistake in the job, which no
// error limit should hide.
func (s *sink) checkDimension() error {
	if dimensionErr := s.dimensionErr.Load(); dimensionErr != nil && !s.hasGoodRow.Load() {
		return fmt.Errorf("no row fits: %w", *dimensionErr)
	}
	return nil
}

// createStaging creates an empty collection under a temporary name, and sets s.staging.
func (s *sink) createStaging(ctx context.Context) error {
	stagingName := func() string { return fmt.Sprintf("%.200s_lakefeed_%.8s", s.collection, rand.Text()) }
	// An interrupt must not cancel these calls, which would leave a collection whose name nobody knows.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flow.CleanupTimeout)
	defer cancel()
	first, second := stagingName(), stagingName()
	if err := s.client.Create(ctx, first, s.schema); err != nil {
		return fmt.Errorf("creating it: %w", err)
	}
	s.staging = first
	if s.createMode != recreate {
		return nil
	}
	// The commit drops the old rows before it renames, so the right to rename is tested here.
	if err := s.client.Rename(ctx, first, second); err != nil {
		return fmt.Errorf("recreate must be able to rename a collection: %w", err)
	}
	s.staging = second
	return nil
}

func (s *sink) Prepare(c *flow.Chunk) error {
	if s.converter == nil {
		if c.Batch.Len > 0 {
			return errors.New("the rows have no columns")
		}
		return nil
	}
	dimensionErr, err := s.converter.apply(c)
	if dimensionErr != nil {
		s.dimensionErr.Store(&dimensionErr)
	}
	if c.Batch.Len > 0 {
		s.hasGoodRow.Store(true)
	}
	return err
}

func (s *sink) Write(c *flow.Chunk) error {
	rowBytes := c.Batch.Size() / int64(c.Batch.Len)
	for row := range c.Batch.Len {
		f := &s.filling
		if row == 0 || f.count == 0 {
			f.batches = append(f.batches, c.Batch)
		}
		pick := rows.Ref{Batch: int32(len(f.batches) - 1), Row: int32(row)}
		if s.target.Upsert {
			f.put(c.Batch.Columns[s.converter.key].ValueStr(row), pick)
		} else {
			f.picks = append(f.picks, pick)
		}
		f.count++
		f.bytes += rowBytes
		if f.count == int64(s.batchSize) || f.bytes >= requestBytes {
			if err := s.flush(); err != nil {
				return s.wrap(err)
			}
		}
	}
	return nil
}

// put adds a row, in the place of any earlier one with its key.
func (f *request) put(key string, pick rows.Ref) {
	if at, found := f.positions[key]; found {
		f.picks[at] = pick
		return
	}
	if f.positions == nil {
		f.positions = map[string]int{}
	}
	f.positions[key] = len(f.picks)
	f.picks = append(f.picks, pick)
}

// begin creates the collection and the partition. It is called only for the first request, so that a job which fails
// before then changes nothing.
func (s *sink) begin() error {
	s.begun = true
	if s.createMode == recreate {
		if err := s.createStaging(s.ctx); err != nil {
			return err
		}
		s.target.Collection = s.staging
	} else if !s.exists {
		if err := s.client.Create(s.ctx, s.collection, s.schema); err != nil {
			// Another shard may have been first.
			made, _ := s.client.Describe(s.ctx, s.collection)
			if made == nil || !slices.Equal(made.Fields, s.schema.Fields) {
				return fmt.Errorf("creating it: %w", err)
			}
		}
	}
	if s.partition == "" {
		return nil
	}
	return s.client.EnsurePartition(s.ctx, s.target.Collection, s.partition)
}

// flush sends the filling request.
func (s *sink) flush() error {
	if !s.begun {
		if err := s.begin(); err != nil {
			return err
		}
	}
	full := s.filling
	s.filling = request{}
	if full.count == 0 {
		return nil
	}
	var sent []milvus.Column
	for i, values := range rows.Gather(full.batches, full.picks).Columns {
		sent = append(sent, milvus.Column{Field: s.converter.sent[i], Values: values})
	}
	if err := s.client.Write(s.ctx, s.target, sent); err != nil {
		return fmt.Errorf("writing %d rows, which may have landed all the same: %w", full.count, err)
	}
	s.written += full.count
	s.bytes += full.bytes
	return nil
}

func (s *sink) Commit() (flow.Output, error) {
	err := s.checkDimension()
	if err == nil && s.createMode == recreate && !s.hasGoodRow.Load() && s.progress.Dirty.Load() > 0 {
		err = errors.New("every row is dirty, so it is left as it was")
	}
	if err == nil {
		err = s.flush()
	}
	if err == nil && s.staging != "" {
		err = s.swap()
	}
	if err != nil {
		return flow.Output{}, s.wrap(err)
	}
	s.client.Close()
	return flow.Output{BytesWritten: s.bytes}, nil
}

// swap puts the staging collection in the old one's place. Once it has begun, an interrupt does not stop it.
func (s *sink) swap() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	ctx := context.WithoutCancel(s.ctx)
	staging := s.staging
	// From here the staging collection may be the only copy of any rows, so Abort must leave it.
	s.staging = ""
	var err error
	if s.exists {
		err = s.client.Drop(ctx, s.collection)
	}
	if err == nil {
		err = s.client.Rename(ctx, staging, s.collection)
	}
	if err != nil {
		return fmt.Errorf("replacing it: %w; the new rows are complete in the collection %s: rename or drop that",
			err, staging)
	}
	return nil
}

func (s *sink) Abort() error {
	defer s.client.Close()
	if s.staging != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), flow.CleanupTimeout)
		defer cancel()
		if err := s.client.Drop(ctx, s.staging); err != nil {
			return fmt.Errorf("the collection %s is left over, and can be dropped: %w", s.staging, err)
		}
	}
	if s.written > 0 && s.createMode != recreate {
		return fmt.Errorf("the %d rows written so far stay in the collection, as Milvus has no transactions",
			s.written)
	}
	return nil
}
