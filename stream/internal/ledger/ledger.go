// Package ledger compares the rows that tables have with the changes that should have made them.
//
// Both are entered as hashes of their cells, into temporary files. A key's entries all go to one file, so the
// comparison holds only one file's keys in memory at a time. Start at New. A Table adds the entries, and Settle
// compares them.
package ledger

import (
	"bufio"
	"fmt"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
)

const (
	// bytesPerRecord is roughly the memory of a key while its file is settled.
	bytesPerRecord = 600
	// maxFiles stays below the usual limit on open files.
	maxFiles    = 900
	maxExamples = 100
)

// Ledger collects the rows and changes of one verification. It is not safe for concurrent use.
type Ledger struct {
	files   []*os.File
	writers []*bufio.Writer
	// An entry names its table and its partition by their positions in these lists.
	tables     []*Table
	partitions []checkpoint.Partition
	balance    Balance
}

// New makes enough files that Settle can compare this many records within memory bytes.
func New(records, memory int64) (*Ledger, error) {
	l := &Ledger{}
	for range min(1+records*bytesPerRecord/memory, maxFiles) {
		if err := l.addFile(); err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

func (l *Ledger) addFile() error {
	file, err := os.CreateTemp("", "lakefeed-verify-")
	if err != nil {
		return err
	}
	l.files = append(l.files, file)
	l.writers = append(l.writers, bufio.NewWriterSize(file, 16<<10))
	// An unlinked file is freed when it is closed, even if the process is killed.
	return os.Remove(file.Name())
}

// Close frees the files.
func (l *Ledger) Close() {
	for _, file := range l.files {
		_ = file.Close()
	}
}

// Differ records a difference.
func (l *Ledger) Differ(format string, args ...any) {
	l.balance.Differences++
	if len(l.balance.Examples) < maxExamples {
		l.balance.Examples = append(l.balance.Examples, fmt.Sprintf(format, args...))
	}
}

func (l *Ledger) partitionIndex(p checkpoint.Partition) int {
	// Partitions are read one after another, so the wanted one is usually the last.
	for i, known := range slices.Backward(l.partitions) {
		if known == p {
			return i
		}
	}
	l.partitions = append(l.partitions, p)
	return len(l.partitions) - 1
}

// store appends an entry to the file of its key.
func (l *Ledger) store(e *entry) {
	out := l.writers[xxh3.Hash(e.key)%uint64(len(l.writers))]
	// A bufio.Writer keeps its first error, which Settle reports.
	_, _ = out.Write(e.appendTo(out.AvailableBuffer()))
}
