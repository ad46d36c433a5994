package iceberg

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
)

// place is where a table's files are: the table's location, as a store and a folder in it.
type place struct {
	store store.Store
	// folder ends in a slash, or is empty for a table that has the whole store.
	folder string
	// tag follows filePrefix in the names of this table's files. A catalog lets tables
	// share a folder, as after a rename, and one's files must not be taken for another's orphans.
	tag string
}

func defaultPlace(warehouse store.Store, name lake.Name) place {
	return place{store: warehouse, folder: name.Database + "/" + name.Table + "/"}
}

func (p place) url() string { return strings.TrimSuffix(p.store.URL(p.folder), "/") }

// taggedFor returns the place with the tag of a table: the first group of its UUID, with the hyphen.
func (p place) taggedFor(id uuid.UUID) place {
	p.tag = id.String()[:len("01234567-")]
	return p
}

// Stores returns a store that holds an address outside the warehouse.
type Stores func(ctx context.Context, url string) (store.Store, error)

// storeFinder finds the store of an address that a catalog names, in the warehouse or outside it.
type storeFinder struct {
	warehouse store.Store
	others    Stores
}

func (f storeFinder) storeOf(ctx context.Context, url string) (store.Store, error) {
	if _, inside := f.warehouse.Key(url); inside {
		return f.warehouse, nil
	}
	return f.others(ctx, url)
}

// placeOf returns a table's place. vended is a store with the credentials that the catalog vended, or nil.
func (f storeFinder) placeOf(ctx context.Context, metadata table.Metadata, vended store.Store) (place, error) {
	url := strings.TrimSuffix(metadata.Location(), "/") + "/"
	in := vended
	if in == nil {
		var err error
		in, err = f.storeOf(ctx, url)
		if err != nil {
			return place{}, err
		}
	}
	folder, inside := in.Key(url)
	if !inside {
		return place{}, fmt.Errorf("the catalog puts it at %s, which is not in %s", url, in.URL(""))
	}
	return place{store: in, folder: folder}.taggedFor(metadata.TableUUID()), nil
}

// checkNoVersions refuses a folder that holds the numbered metadata files of a fileSystemCatalog.
func (p place) checkNoVersions(ctx context.Context) error {
	stored, err := fileSystemCatalog{p}.list(ctx)
	if err != nil || len(stored) == 0 {
		return err
	}
	return fmt.Errorf("its folder holds a table that the catalog does not list; "+
		"register %s in the catalog, or choose another warehouse or table name", stored[len(stored)-1].url)
}

// removeUnlisted is datafile.DeleteUnlisted for URLs.
func (p place) removeUnlisted(urls []string) {
	var inside []string
	for _, url := range urls {
		if key, ok := p.store.Key(url); ok {
			inside = append(inside, key)
		}
	}
	datafile.DeleteUnlisted(p.store, inside)
}

// owns reports whether lakefeed wrote a data file or manifest for this table.
func (p place) owns(key string) bool { return strings.HasPrefix(path.Base(key), filePrefix+p.tag) }

// ownsMetadata reports whether lakefeed wrote a metadata file for this table of a catalog.
// Those are named <version>-<UUID>.metadata.json, with a UUID that starts with the tag.
func (p place) ownsMetadata(key string) bool {
	_, id, _ := strings.Cut(path.Base(key), "-")
	return p.tag != "" && strings.HasPrefix(id, p.tag) && strings.HasSuffix(id, ".metadata.json")
}
