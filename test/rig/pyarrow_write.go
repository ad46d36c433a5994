//go:build linux

package rig

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
)

// PyArrowWriter writes files with pyarrow, as pandas does.
type PyArrowWriter struct{ program clientProgram }

// NewPyArrowWriter returns a writer that starts at its first use, and logs to dir.
func NewPyArrowWriter(dir string) *PyArrowWriter {
	return &PyArrowWriter{clientProgram{dir: dir, script: "pyarrow_write"}}
}

// Write saves values as the column v, of a type such as timestamp[ns]. The format
// is parquet, orc, or int96 for Parquet with timestamps in that form.
func (p *PyArrowWriter) Write(path, format, arrowType string, values ...string) error {
	encoded, err := json.Marshal(values)
	if err != nil {
		return err
	}
	request := map[string]string{"path": path, "format": format, "type": arrowType, "values": string(encoded)}
	return p.program.each(request, func(arrow.RecordBatch) bool { return true })
}

// Stop ends the writer's process.
func (p *PyArrowWriter) Stop() { p.program.stop() }
