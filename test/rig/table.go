//go:build linux

package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// Warehouse is a folder of Iceberg tables in the file-system layout.
type Warehouse struct {
	// Catalog is the warehouse's name in Spark.
	Catalog string
	URL     string
	server  *S3 // nil for a local folder
}

// Table is a table of a warehouse, which need not exist yet.
type Table struct {
	Warehouse *Warehouse
	// Name is db.table.
	Name string
	// Format is lake.format, if not Iceberg.
	Format string
}

// Location is the URL of the table's folder.
func (t Table) Location() string {
	if t.Format == Paimon {
		return t.Warehouse.URL + "/" + strings.Replace(t.Name, ".", ".db/", 1)
	}
	return t.Warehouse.URL + "/" + strings.Replace(t.Name, ".", "/", 1)
}

// Key is the path in S3Bucket of a file of a table on S3.
func (t Table) Key(file string) string {
	return strings.TrimPrefix(t.Location(), "s3://"+S3Bucket+"/") + "/" + file
}

// SQLName is the table's name in Spark.
func (t Table) SQLName() string { return t.Warehouse.Catalog + "." + t.Name }

// Snapshot is the part of an Iceberg snapshot that tests look at.
type Snapshot struct {
	ID      int64 `json:"snapshot-id"`
	Summary map[string]string
}

// CurrentSnapshot reads the current snapshot of the metadata version that the table's hint names.
func (t Table) CurrentSnapshot() (Snapshot, error) {
	if t.Format == Paimon {
		return t.currentPaimonSnapshot()
	}
	hint, err := t.read("metadata/version-hint.text")
	if err != nil {
		return Snapshot{}, err
	}
	content, err := t.read("metadata/v" + strings.TrimSpace(hint) + ".metadata.json")
	if err != nil {
		return Snapshot{}, err
	}
	var metadata struct {
		Current   int64 `json:"current-snapshot-id"`
		Snapshots []Snapshot
	}
	if err := json.Unmarshal([]byte(content), &metadata); err != nil {
		return Snapshot{}, err
	}
	for _, snapshot := range metadata.Snapshots {
		if snapshot.ID == metadata.Current {
			return snapshot, nil
		}
	}
	return Snapshot{}, fmt.Errorf("%s has no snapshot", t.Name)
}

// Files returns the paths within the table of those files whose path starts with a prefix, in order.
func (t Table) Files(prefix string) (paths []string, err error) {
	if server := t.Warehouse.server; server != nil {
		sizes, err := server.List(t.Key(prefix))
		for _, key := range slices.Sorted(maps.Keys(sizes)) {
			paths = append(paths, strings.TrimPrefix(key, t.Key("")))
		}
		return paths, err
	}
	err = fs.WalkDir(os.DirFS(t.folder()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		} else if errors.Is(err, fs.ErrNotExist) { // a running daemon has removed the folder
			return nil
		}
		return err
	})
	return paths, err
}

func (t Table) folder() string { return strings.TrimPrefix(t.Location(), "file://") }

func (t Table) read(file string) (string, error) {
	if t.Warehouse.server != nil {
		return t.Warehouse.server.Get(t.Key(file))
	}
	content, err := os.ReadFile(t.folder() + "/" + file)
	return string(content), err
}
