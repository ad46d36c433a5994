//go:build linux

package main

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"lakefeed/test/workload"
)

const gzipFiles = 100

// makeInput fills a folder with a conversion's input, and returns the model of its rows.
func (b *batchBench) makeInput(c conversion, folder string) (*workload.Stream, error) {
	log.Printf("making %d rows of %s", b.batchRows, c.name)
	model := workload.Append(seed)
	if err := emptyFolder(folder); err != nil {
		return nil, err
	}
	switch c.name {
	case "csv":
		return model, writeLines(filepath.Join(folder, "rows.csv"), b.batchRows, model.NextCSV)
	case "jsonl":
		return model, writeLines(filepath.Join(folder, "rows.jsonl"), b.batchRows, func(line []byte) []byte {
			_, value := model.Next()
			return append(append(line, value...), '\n')
		})
	case "gzip":
		for i := range gzipFiles {
			count := (i+1)*b.batchRows/gzipFiles - model.Len()
			path := filepath.Join(folder, fmt.Sprintf("rows-%03d.csv.gz", i))
			if err := writeLines(path, count, model.NextCSV); err != nil {
				return nil, err
			}
		}
		return model, nil
	}
	// pyarrow writes the columnar inputs, so that lakefeed never reads its own files.
	text := filepath.Join(b.dir, "text")
	model, err := b.makeInput(conversions[0], text)
	if err == nil {
		_, err = b.convert("pyarrow", "csv", text, c.from, folder)
	}
	return model, errors.Join(err, os.RemoveAll(text))
}

// writeLines writes count lines, each appended by next. It compresses them if the path ends in .gz.
func writeLines(path string, count int, next func([]byte) []byte) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	var out io.WriteCloser = file
	if filepath.Ext(path) == ".gz" {
		out = gzip.NewWriter(file)
		defer func() { err = errors.Join(err, file.Close()) }()
	}
	buffered := bufio.NewWriterSize(out, 1<<20)
	for range count {
		_, _ = buffered.Write(next(buffered.AvailableBuffer())) // Flush reports a failure
	}
	return errors.Join(buffered.Flush(), out.Close())
}

// emptyFolder creates a folder, deleting whatever was there.
func emptyFolder(folder string) error {
	return errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700))
}

func folderBytes(folder string) (total int64, err error) {
	err = filepath.Walk(folder, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	})
	return total, err
}
