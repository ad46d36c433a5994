package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"lakefeed/connectors/milvus"
	"lakefeed/formats/rows"
)

const (
	// requestBytes ends a request before batchSize does. Milvus takes 64 MiB unless told otherwise.
	requestBytes   = 8 << 20
	cleanUpTimeout = time.Minute
)

// milvusSink writes requests one after another. Under recreate they go to a
// draft collection, which takes the old one's place at the commit.
type milvusSink struct {
	*milvusWriter
	ctx      context.Context
	progress *Progress
	client   *milvus.Client
	schema   *milvus.Schema
	exists   bool
	rows     *milvusRows // nil if the input does not tell its columns
	target   milvus.Target

	// passed is set once any row was fit to write, and misfit holds a fault of dimension.
	passed atomic.Bool
	misfit atomic.Pointer[error]

	begun bool
	// draft names a collection that abort must drop.
	draft          string
	written, bytes int64
	filling        milvusRequest
}

// milvusRequest is the rows of the next request.
type milvusRequest struct {
	batches []rows.Batch
	picks   []rows.Ref
	// places finds a key among picks, for Milvus refuses or doubles a key that an upsert has twice.
	places       map[string]int
	count, bytes int64
}

func (w *milvusWriter) open(ctx context.Context, r *run, from *rows.Schema) (sink, error) {
	client, err := milvus.Connect(ctx, w.access)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", w, err)
	}
	s := &milvusSink{milvusWriter: w, ctx: ctx, progress: r.progress, client: client}
	if err := s.plan(r, from); err != nil {
		client.Close()
		return nil, s.blame(err)
	}
	return s, nil
}

func (s *milvusSink) plan(r *run, from *rows.Schema) (err error) {
	if s.schema, s.exists, err = s.settle(s.ctx, s.client); err != nil {
		return err
	}
	if s.partition != "" && slices.ContainsFunc(s.schema.Fields, func(f milvus.Field) bool { return f.PartitionKey }) {
		return errors.New("it has a partition key, which chooses each row's partition: remove partition")
	}
	if s.creates() {
		r.notes = append(r.notes, "the new collection has no index: create one and load the collection before searching it")
	}
	s.target = milvus.Target{Collection: s.collection, Partition: s.partition, Upsert: s.mode != "insert"}
	if len(from.Fields) == 0 {
		return nil
	}
	if s.rows, err = s.fit(r, from, s.schema); err != nil {
		return err
	}
	if s.rows.key < 0 && s.mode == upsert {
		return errors.New("upsert needs a column for the primary key, which here has autoId: set writeMode to insert")
	}
	s.target.Upsert = s.target.Upsert && s.rows.key >= 0
	if len(s.rows.dynamic) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s will be stored as dynamic fields", milvusNames(s.rows.dynamic)))
	}
	return nil
}

func (s *milvusSink) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", s.milvusWriter, err)
}

func (s *milvusSink) creates() bool { return !s.exists || s.createMode == recreate }

func (s *milvusSink) String() string {
	mode := "insert"
	if s.target.Upsert {
		mode = upsert
	}
	if s.createMode == recreate {
		mode = recreate + ", " + mode
	}
	return fmt.Sprintf("%v (%s)", s.milvusWriter, mode)
}

// ordered makes the last row of a key win, by the order of the objects.
func (s *milvusSink) ordered() bool { return s.target.Upsert }

// probe leaves its draft to abort.
func (s *milvusSink) probe(ctx context.Context) error {
	if err := s.allMisfit(); err != nil {
		return s.blame(err)
	}
	target := s.target
	if s.creates() {
		if err := s.createDraft(ctx); err != nil {
			return s.blame(err)
		}
		target.Collection = s.draft
	}
	return s.blame(s.client.MayWrite(ctx, target))
}

// allMisfit tells a wrong dimension in the job from a few bad rows.
func (s *milvusSink) allMisfit() error {
	if misfit := s.misfit.Load(); misfit != nil && !s.passed.Load() {
		return fmt.Errorf("no row fits: %w", *misfit)
	}
	return nil
}

func (s *milvusSink) createDraft(ctx context.Context) error {
	draftName := func() string { return fmt.Sprintf("%.200s_lakefeed_%.8s", s.collection, rand.Text()) }
	// Cut off halfway, these calls would leave a collection whose name nobody knows.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	first, second := draftName(), draftName()
	if err := s.client.Create(ctx, first, s.schema); err != nil {
		return fmt.Errorf("creating it: %w", err)
	}
	if s.draft = first; s.createMode != recreate {
		return nil
	}
	// The commit renames after it has dropped the old rows, which is too late to find that it may not.
	if err := s.client.Rename(ctx, first, second); err != nil {
		return fmt.Errorf("recreate must be able to rename a collection: %w", err)
	}
	s.draft = second
	return nil
}

func (s *milvusSink) prepare(c *chunk) error {
	if s.rows == nil {
		if c.batch.Len > 0 {
			return errors.New("the rows have no columns")
		}
		return nil
	}
	misfit, err := s.rows.apply(c)
	if misfit != nil {
		s.misfit.Store(&misfit)
	}
	if c.batch.Len > 0 {
		s.passed.Store(true)
	}
	return err
}

func (s *milvusSink) write(c *chunk) error {
	rowBytes := c.batch.Size() / int64(c.batch.Len)
	for row := range c.batch.Len {
		f := &s.filling
		if row == 0 || f.count == 0 {
			f.batches = append(f.batches, c.batch)
		}
		pick := rows.Ref{Batch: int32(len(f.batches) - 1), Row: int32(row)}
		if s.target.Upsert {
			f.replace(c.batch.Columns[s.rows.key].ValueStr(row), pick)
		} else {
			f.picks = append(f.picks, pick)
		}
		if f.count, f.bytes = f.count+1, f.bytes+rowBytes; f.count == int64(s.batchSize) || f.bytes >= requestBytes {
			if err := s.flush(); err != nil {
				return s.blame(err)
			}
		}
	}
	return nil
}

func (f *milvusRequest) replace(key string, pick rows.Ref) {
	if at, found := f.places[key]; found {
		f.picks[at] = pick
		return
	}
	if f.places == nil {
		f.places = map[string]int{}
	}
	f.places[key], f.picks = len(f.picks), append(f.picks, pick)
}

// begin makes the first changes, as late as can be.
func (s *milvusSink) begin() error {
	if s.begun = true; s.createMode == recreate {
		if err := s.createDraft(s.ctx); err != nil {
			return err
		}
		s.target.Collection = s.draft
	} else if !s.exists {
		if err := s.client.Create(s.ctx, s.collection, s.schema); err != nil {
			// Another shard may have been first.
			if made, _ := s.client.Describe(s.ctx, s.collection); made == nil || !slices.Equal(made.Fields, s.schema.Fields) {
				return fmt.Errorf("creating it: %w", err)
			}
		}
	}
	if s.partition == "" {
		return nil
	}
	return s.client.EnsurePartition(s.ctx, s.target.Collection, s.partition)
}

func (s *milvusSink) flush() error {
	if !s.begun {
		if err := s.begin(); err != nil {
			return err
		}
	}
	request := s.filling
	if s.filling = (milvusRequest{}); request.count == 0 {
		return nil
	}
	var columns []milvus.Column
	for i, values := range rows.Gather(request.batches, request.picks).Columns {
		columns = append(columns, milvus.Column{Field: s.rows.sent[i], Values: values})
	}
	if err := s.client.Write(s.ctx, s.target, columns); err != nil {
		return fmt.Errorf("writing %d rows, which may have landed all the same: %w", request.count, err)
	}
	s.written, s.bytes = s.written+request.count, s.bytes+request.bytes
	return nil
}

func (s *milvusSink) commit() (Output, error) {
	err := s.allMisfit()
	if err == nil && s.createMode == recreate && !s.passed.Load() && s.progress.Dirty.Load() > 0 {
		err = errors.New("every row is dirty, so it is left as it was")
	}
	if err == nil {
		err = s.flush()
	}
	if err == nil && s.draft != "" {
		err = s.swap()
	}
	if err != nil {
		return Output{}, s.blame(err)
	}
	s.client.Close()
	return Output{BytesWritten: s.bytes}, nil
}

// swap puts the draft in the collection's place, and once it has begun finishes despite an interrupt.
func (s *milvusSink) swap() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	ctx, draft := context.WithoutCancel(s.ctx), s.draft
	// From here the draft may be the only copy of any rows, so abort must leave it.
	s.draft = ""
	var err error
	if s.exists {
		err = s.client.Drop(ctx, s.collection)
	}
	if err == nil {
		err = s.client.Rename(ctx, draft, s.collection)
	}
	if err != nil {
		return fmt.Errorf("replacing it: %w; the new rows are complete in the collection %s: rename or drop that", err, draft)
	}
	return nil
}

func (s *milvusSink) abort() error {
	defer s.client.Close()
	if s.draft != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), cleanUpTimeout)
		defer cancel()
		if err := s.client.Drop(ctx, s.draft); err != nil {
			return fmt.Errorf("the collection %s is left over, and can be dropped: %w", s.draft, err)
		}
	}
	if s.written > 0 && s.createMode != recreate {
		return fmt.Errorf("the %d rows written so far stay in the collection, as Milvus has no transactions", s.written)
	}
	return nil
}
