package datafile

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

const (
	// requestsAtOnce bounds the concurrent store requests of one group of uploads or deletes.
	requestsAtOnce = 8
	// columnBytes is roughly the memory of one column's statistics and footer in an open file.
	columnBytes = 500
)

// Spec describes a new file.
type Spec struct {
	Store store.Store
	// Keys has the file's key, and then those of any copies, which get the same bytes without a second encoding.
	Keys     []string
	Schema   *rows.Schema
	Encoding parquet.Options
	// Describe is given the statistics of the finished file before it is stored.
	Describe func(parquet.Summary) error
	// Unpublished, if set, has the keys added to it before the file is stored.
	Unpublished *Unpublished
}

// Writer is a Parquet file on its way to the store. It ends with Finish, FinishIn or Abort.
type Writer struct {
	spec    Spec
	uploads []store.Upload
	parquet *parquet.Writer
	rows    int64
}

// Create starts a file. ctx governs its whole upload.
func Create(ctx context.Context, spec Spec) (*Writer, error) {
	w := &Writer{spec: spec}
	var outputs []io.Writer
	for _, key := range spec.Keys {
		upload, err := spec.Store.Create(ctx, key)
		if err != nil {
			w.Abort()
			return nil, err
		}
		w.uploads = append(w.uploads, upload)
		outputs = append(outputs, upload)
	}
	w.parquet = spec.Encoding.NewWriter(io.MultiWriter(outputs...), spec.Schema)
	return w, nil
}

// WriteRowGroup writes batches of the file's schema as one row group.
func (w *Writer) WriteRowGroup(batches []rows.Batch) error {
	if err := w.parquet.WriteRowGroup(batches); err != nil {
		return w.wrap(err)
	}
	for i := range batches {
		w.rows += int64(batches[i].Len)
	}
	return nil
}

// Rows returns the number of rows written so far.
func (w *Writer) Rows() int64 { return w.rows }

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.parquet.Size() }

// Memory returns roughly the bytes that finishing the file would free.
func (w *Writer) Memory() int64 {
	memory := columnBytes * int64(len(w.spec.Schema.Fields))
	for _, upload := range w.uploads {
		memory += upload.Buffered()
	}
	return memory
}

// Finish writes the footer, describes the file and stores it.
func (w *Writer) Finish() error {
	if err := w.seal(); err != nil {
		return err
	}
	return w.store()
}

// FinishIn is Finish that stores the file in the background, in uploads. Spec.Describe is called before FinishIn
// returns, so a commit can be prepared meanwhile. That commit must wait for uploads before it is published.
func (w *Writer) FinishIn(uploads *errgroup.Group) error {
	if err := w.seal(); err != nil {
		return err
	}
	uploads.Go(w.store)
	return nil
}

// NewUploads returns a group for files that are stored in the background, a few at a time.
func NewUploads() *errgroup.Group {
	uploads := new(errgroup.Group)
	uploads.SetLimit(requestsAtOnce)
	return uploads
}

// Abort discards the file. It does nothing after Finish, and must not follow FinishIn.
func (w *Writer) Abort() {
	for _, upload := range w.uploads {
		upload.Abort()
	}
}

// seal writes the footer and describes the file. If either fails, it aborts the file.
func (w *Writer) seal() error {
	summary, err := w.parquet.Close()
	if err == nil {
		err = w.spec.Describe(summary)
	}
	if err != nil {
		w.Abort()
		return w.wrap(err)
	}
	if w.spec.Unpublished != nil {
		w.spec.Unpublished.Add(w.spec.Store, w.spec.Keys...)
	}
	return nil
}

func (w *Writer) store() error {
	defer w.Abort()
	for _, upload := range w.uploads {
		if err := upload.Commit(); err != nil {
			return w.wrap(err)
		}
	}
	return nil
}

func (w *Writer) wrap(err error) error {
	return fmt.Errorf("write %s: %w", w.spec.Store.URL(w.spec.Keys[0]), err)
}
