package flow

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

// MaxShownRejects is how many dirty rows a summary or a preview quotes.
const MaxShownRejects = 5

// RejectLog stores dirty rows as JSON Lines, in a file that it creates for the first one.
type RejectLog struct {
	Create func() (file io.WriteCloser, name string, err error)
	// Name is the file's name, or empty until the file is created.
	Name string
	// First holds up to MaxShownRejects rows.
	First []Reject

	file   io.WriteCloser
	buffer *bufio.Writer
}

func (l *RejectLog) add(dirty []Reject) error {
	if len(dirty) == 0 {
		return nil
	}
	l.First = append(l.First, dirty[:min(len(dirty), MaxShownRejects-len(l.First))]...)
	if l.file == nil {
		file, name, err := l.Create()
		if err != nil {
			return wrapLogError(err)
		}
		l.file = file
		l.Name = name
		l.buffer = bufio.NewWriter(file)
	}
	encoder := json.NewEncoder(l.buffer)
	encoder.SetEscapeHTML(false)
	for i := range dirty {
		if err := encoder.Encode(&dirty[i]); err != nil {
			return wrapLogError(err)
		}
	}
	return nil
}

func (l *RejectLog) flush() error {
	if l.file == nil {
		return nil
	}
	return wrapLogError(l.buffer.Flush())
}

// Close flushes and closes the file. It may be called more than once.
func (l *RejectLog) Close() error {
	if l.file == nil {
		return nil
	}
	file := l.file
	l.file = nil
	return wrapLogError(errors.Join(l.buffer.Flush(), file.Close()))
}

func wrapLogError(err error) error {
	if err != nil {
		return fmt.Errorf("keeping dirty rows: %w", err)
	}
	return nil
}
