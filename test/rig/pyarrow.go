//go:build linux

package rig

// PyArrow reads folders of files with pyarrow.
type PyArrow struct{ program clientProgram }

// NewPyArrow returns a reader that starts at its first use, and logs to dir.
func NewPyArrow(dir string) *PyArrow {
	return &PyArrow{clientProgram{dir: dir, script: "pyarrow_read"}}
}

// Read reads every file of a local folder as parquet, orc, csv or json.
func (p *PyArrow) Read(folder, format string) Batches {
	return p.program.batches(map[string]string{"folder": folder, "format": format})
}

// Stop frees the reader's memory. The next read starts it again.
func (p *PyArrow) Stop() { p.program.stop() }
