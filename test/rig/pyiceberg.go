//go:build linux

package rig

// PyIceberg reads tables with PyIceberg.
type PyIceberg struct{ program clientProgram }

func newPyIceberg(dir string, server *S3) *PyIceberg {
	return &PyIceberg{clientProgram{dir: dir, script: "pyiceberg_scan", settings: map[string]string{
		"s3.endpoint":          server.Endpoint,
		"s3.region":            S3Region, // without it, PyArrow asks AWS for the bucket's region
		"s3.access-key-id":     S3AccessKey,
		"s3.secret-access-key": S3SecretKey,
	}}}
}

// Name implements Reader.
func (*PyIceberg) Name() string { return "PyIceberg" }

// Scan implements Reader.
func (p *PyIceberg) Scan(table Table, filter string) Batches {
	return p.program.batches(map[string]string{"location": table.Location(), "filter": filter})
}

// Stop frees the reader's memory. The next scan starts it again.
func (p *PyIceberg) Stop() { p.program.stop() }
