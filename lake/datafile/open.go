package datafile

import (
	"cmp"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// MaxRows ends a file of tiny rows well inside the 32-bit positions of the key index.
	MaxRows = 1 << 30
	// maxOpenFiles bounds the descriptors and uploads of one table.
	maxOpenFiles = 256
)

// File is a *Writer, or a format's own type that embeds one.
type File interface {
	Rows() int64
	Size() int64
	Memory() int64
	FinishIn(uploads *errgroup.Group) error
	Abort()
}

// OpenFiles holds at most one open file for each partition, which a K names. Files are finished in an order that
// depends only on their sizes and on when they were opened. The zero value is empty.
type OpenFiles[K comparable, F File] struct {
	files map[K]F
	// order has the keys of files, oldest first.
	order []K
}

// Get returns a partition's open file. If there is none it calls create. With maxOpenFiles open, it first
// finishes the larger half of them.
func (o *OpenFiles[K, F]) Get(partition K, create func() (F, error)) (F, error) {
	file, open := o.files[partition]
	if open {
		return file, nil
	}
	if len(o.order) >= maxOpenFiles {
		if err := o.finish(o.smallestFirst()[maxOpenFiles/2:]); err != nil {
			return file, err
		}
	}
	file, err := create()
	if err != nil {
		return file, err
	}
	if o.files == nil {
		o.files = map[K]F{}
	}
	o.files[partition] = file
	o.order = append(o.order, partition)
	return file, nil
}

// Roll finishes a partition's open file if it has reached the target size, so that the next rows start a new one.
func (o *OpenFiles[K, F]) Roll(partition K, targetBytes int64) error {
	file := o.files[partition]
	if file.Size() < targetBytes && file.Rows() < MaxRows {
		return nil
	}
	return o.finish([]K{partition})
}

// Shrink finishes the largest files until the rest hold at most this much memory.
func (o *OpenFiles[K, F]) Shrink(memory int64) error {
	partitions := o.smallestFirst()
	for i, partition := range partitions {
		memory -= o.files[partition].Memory()
		if memory < 0 {
			return o.finish(partitions[i:])
		}
	}
	return nil
}

// FinishFunc finishes the files for which chosen returns true.
func (o *OpenFiles[K, F]) FinishFunc(chosen func(F) bool) error {
	var partitions []K
	for _, partition := range o.order {
		if chosen(o.files[partition]) {
			partitions = append(partitions, partition)
		}
	}
	return o.finish(partitions)
}

// FinishAllIn finishes every file, and leaves storing them to uploads, as Writer.FinishIn does.
func (o *OpenFiles[K, F]) FinishAllIn(uploads *errgroup.Group) error {
	return o.finishIn(o.order, uploads)
}

// Usage returns the memory that the files hold, and the bytes written to them.
func (o *OpenFiles[K, F]) Usage() (memory, written int64) {
	for _, file := range o.files {
		memory += file.Memory()
		written += file.Size()
	}
	return memory, written
}

// Abort discards every file.
func (o *OpenFiles[K, F]) Abort() {
	for _, partition := range o.order {
		o.files[partition].Abort()
	}
	*o = OpenFiles[K, F]{}
}

func (o *OpenFiles[K, F]) smallestFirst() []K {
	return slices.SortedStableFunc(slices.Values(o.order), func(a, b K) int {
		return cmp.Compare(o.files[a].Size(), o.files[b].Size())
	})
}

// finish finishes the files of these partitions, and returns once they are stored.
func (o *OpenFiles[K, F]) finish(partitions []K) error {
	uploads := NewUploads()
	err := o.finishIn(partitions, uploads)
	return cmp.Or(uploads.Wait(), err)
}

// finishIn is finish that leaves storing the files to uploads. It stops at the first error, and the files
// after that one stay open.
func (o *OpenFiles[K, F]) finishIn(partitions []K, uploads *errgroup.Group) (err error) {
	for _, partition := range partitions {
		file := o.files[partition]
		delete(o.files, partition)
		err = file.FinishIn(uploads)
		if err != nil {
			break
		}
	}
	o.order = slices.DeleteFunc(o.order, func(partition K) bool {
		_, open := o.files[partition]
		return !open
	})
	return err
}
