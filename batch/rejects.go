package batch

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Reject is a dirty row: one that could not be read, converted or written.
type Reject struct {
	Object string `json:"object"`
	// Entry is the file inside an archive, or a database table's range of keys.
	Entry string `json:"entry,omitempty"`
	// Line counts from 1. In Parquet, ORC and a database's result it is the row's number.
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	// Record is the source's text, or the row as JSON once it has been read.
	Record string `json:"record"`
}

func (r Reject) String() string {
	where := r.Object
	if r.Entry != "" {
		where += ", entry " + strconv.Quote(r.Entry)
	}
	return fmt.Sprintf("%s, line %d: %s", where, r.Line, r.Reason)
}

// shownRejects is how many dirty rows a summary quotes.
const shownRejects = 5

// rejects keeps dirty rows as JSON Lines, in a file that the first one creates.
type rejects struct {
	create func() (file io.WriteCloser, name string, err error)
	name   string
	first  []Reject

	file   io.WriteCloser
	buffer *bufio.Writer
}

func (r *rejects) add(dirty []Reject) (err error) {
	if len(dirty) == 0 {
		return nil
	}
	r.first = append(r.first, dirty[:min(len(dirty), shownRejects-len(r.first))]...)
	if r.file == nil {
		if r.file, r.name, err = r.create(); err != nil {
			r.file = nil
			return keeping(err)
		}
		r.buffer = bufio.NewWriter(r.file)
	}
	encoder := json.NewEncoder(r.buffer)
	encoder.SetEscapeHTML(false)
	for i := range dirty {
		if err := encoder.Encode(&dirty[i]); err != nil {
			return keeping(err)
		}
	}
	return nil
}

func (r *rejects) flush() error {
	if r.file == nil {
		return nil
	}
	return keeping(r.buffer.Flush())
}

// close may be called more than once.
func (r *rejects) close() error {
	file := r.file
	if r.file = nil; file == nil {
		return nil
	}
	return keeping(errors.Join(r.buffer.Flush(), file.Close()))
}

func keeping(err error) error {
	if err != nil {
		return fmt.Errorf("keeping dirty rows: %w", err)
	}
	return nil
}
