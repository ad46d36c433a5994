//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Rig is a broker, an S3 server and the readers, with all their files under Dir.
type Rig struct {
	Dir          string
	Kafka        *Kafka
	S3           *S3
	OnS3, OnDisk *Warehouse
	PyIceberg    *PyIceberg
	Spark        *Spark
	PaimonJava   *PaimonJava
	PyPaimon     *PyPaimon
	Hudi         *Hudi
	// Binary builds lakefeed at its first call and returns its path. LAKEFEED_BINARY names one to use instead.
	Binary func() (string, error)
}

// New starts the servers, with their files in dir. The readers start when they are first used.
func New(dir string) (*Rig, error) {
	r := &Rig{Dir: dir, Binary: sync.OnceValues(func() (string, error) { return BuildLakefeed(dir) })}
	var servers errgroup.Group
	servers.Go(func() (err error) {
		r.Kafka, err = StartKafka(filepath.Join(dir, "kafka"))
		return err
	})
	servers.Go(func() (err error) {
		r.S3, err = StartS3(filepath.Join(dir, "s3"))
		return err
	})
	if err := servers.Wait(); err != nil {
		return nil, err
	}
	r.OnS3 = &Warehouse{Catalog: "s3", URL: "s3://" + S3Bucket + "/warehouse", server: r.S3}
	r.OnDisk = &Warehouse{Catalog: "disk", URL: "file://" + filepath.Join(dir, "warehouse")}
	r.PyIceberg = newPyIceberg(dir, r.S3)
	r.Spark = newSpark(dir, r.S3, r.OnS3, r.OnDisk)
	r.PaimonJava = newPaimonJava(dir, r.S3)
	r.PyPaimon = newPyPaimon(dir, r.S3)
	r.Hudi = newHudi(dir, r.S3)
	return r, nil
}

// Close stops everything and leaves the files.
func (r *Rig) Close() {
	r.Spark.Stop()
	r.PyIceberg.Stop()
	r.PaimonJava.Stop()
	r.PyPaimon.program.stop()
	r.Hudi.Stop()
	r.Kafka.Admin.Close()
	r.Kafka.Stop()
	r.S3.Stop()
}

// Lakefeed starts the binary. Its stderr is the process's log, and its stdout goes to the file stdout if that is set.
func (r *Rig) Lakefeed(stdout *os.File, args ...string) (*Process, error) {
	binary, err := r.Binary()
	if err != nil {
		return nil, err
	}
	return r.StartBinary(binary, stdout, args...)
}

// StartBinary is Lakefeed for another build.
func (r *Rig) StartBinary(binary string, stdout *os.File, args ...string) (*Process, error) {
	command := exec.Command(binary, args...)
	command.Dir = r.Dir
	if stdout != nil {
		command.Stdout = stdout
	}
	return Start(r.Dir, "lakefeed", command)
}

// BuildLakefeed builds the binary into dir, unless LAKEFEED_BINARY names one.
func BuildLakefeed(dir string) (string, error) {
	if binary := os.Getenv("LAKEFEED_BINARY"); binary != "" {
		return filepath.Abs(binary)
	}
	binary := filepath.Join(dir, "lakefeed")
	build := exec.Command("go", "build", "-o", binary, "./cmd/lakefeed")
	build.Dir = repositoryRoot()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lakefeed: %w\n%s", err, output)
	}
	return binary, nil
}
