//go:build linux

package rig

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Batches are the rows of a result. Each range over them runs the request, and a batch is valid until the next one.
type Batches = iter.Seq2[arrow.RecordBatch, error]

// Reader is an outside engine that reads tables.
type Reader interface {
	Name() string
	// Scan reads the rows that pass a SQL filter; an empty filter passes all.
	Scan(table Table, filter string) Batches
}

// clientProgram is a program of the readers folder, which takes requests as lines of JSON. It starts at the first
// request and then stays up.
type clientProgram struct {
	dir, script string
	settings    map[string]string
	env         []string
	// tool is the installed tool that has the program's libraries, if not readers.
	tool string
	// command runs a program that is not in Python.
	command func(tool, settings string) *exec.Cmd

	mutex    sync.Mutex
	process  *Process
	requests io.Writer
	replies  *os.File
}

func (p *clientProgram) start() error {
	tool, err := Tool(cmp.Or(p.tool, "readers"))
	if err != nil {
		return err
	}
	settings, err := json.Marshal(p.settings)
	if err != nil {
		return err
	}
	python := filepath.Join(tool, "bin", "python")
	command := exec.Command(python, Source("rig", "readers", p.script+".py"), string(settings))
	if p.command != nil {
		command = p.command(tool, string(settings))
	}
	command.Dir = p.dir
	command.Env = append([]string{"PYSPARK_PYTHON=" + python, "TZ=UTC"}, p.env...)
	p.requests, err = command.StdinPipe()
	if err != nil {
		return err
	}
	replies, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	p.replies = replies
	command.ExtraFiles = []*os.File{childEnd}
	p.process, err = Start(p.dir, p.script, command)
	return errors.Join(err, childEnd.Close())
}

func (p *clientProgram) stop() {
	if p.process != nil {
		p.process.Kill()
	}
}

func (p *clientProgram) call(request map[string]string) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.process == nil || !p.process.Running() {
		if err := p.start(); err != nil {
			return err
		}
	}
	var failure string
	err := errors.Join(
		p.replies.SetReadDeadline(time.Now().Add(10*time.Minute)),
		json.NewEncoder(p.requests).Encode(request),
		json.NewDecoder(p.replies).Decode(&failure),
	)
	if err != nil {
		p.stop() // a late reply must not be taken for the next request's
		return fmt.Errorf("%w; %s", err, p.process)
	}
	if failure != "" {
		return fmt.Errorf("%s: %.4000s", p.script, failure)
	}
	return nil
}

func (p *clientProgram) batches(request map[string]string) Batches {
	return func(yield func(arrow.RecordBatch, error) bool) {
		if err := p.each(request, func(batch arrow.RecordBatch) bool { return yield(batch, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (p *clientProgram) each(request map[string]string, use func(arrow.RecordBatch) bool) error {
	scratch, err := os.MkdirTemp(p.dir, "result-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // it goes with the rig's folder at the latest
	request["output"] = filepath.Join(scratch, "rows")
	if err := p.call(request); err != nil {
		return err
	}
	file, err := os.Open(request["output"])
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	stream, err := ipc.NewReader(bufio.NewReader(file))
	if err != nil {
		return err
	}
	defer stream.Release()
	for stream.Next() {
		if !use(stream.RecordBatch()) {
			return nil
		}
	}
	return stream.Err()
}
