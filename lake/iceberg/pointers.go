package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakefeed/lake"
	"lakefeed/lake/commit"
)

// Pointers is a catalog server that holds only the address of each table's metadata file, as Hive and Glue do.
type Pointers interface {
	Directory
	// Current returns that address, or "" for a table that does not exist.
	Current(ctx context.Context, name lake.Name) (string, error)
	// Swap replaces the address from with to, or returns ErrTaken if the current address is not from.
	// An empty from creates the table, and its database. metadata is what the new file holds.
	Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error
}

// fileNumber matches the number in a metadata file's name, also in one that was registered from the file-system layout.
var fileNumber = regexp.MustCompile(`^v?(\d{1,9})[-.]`)

// pointerCatalog is the catalog of one table in Pointers. A commit is conditional on the
// very file that it was checked against.
type pointerCatalog struct {
	storeFinder
	server Pointers
	name   lake.Name
}

func (p pointerCatalog) newest(ctx context.Context, known version) (head version, err error) {
	// The file may be replaced and pruned after the server has named it. If the server names the same
	// missing file twice, the file is lost.
	var lastURL, lastFailure string
	err = commit.ReadHead(ctx, func() error {
		url, err := p.server.Current(ctx, p.name)
		switch {
		case err != nil || url == "":
			head = version{}
			return err
		case url == known.url:
			head = known
			return nil
		case url == lastURL:
			return errors.New("the catalog points to a file that is not there: " + lastFailure)
		}
		head, err = p.read(ctx, url)
		if err != nil {
			lastURL, lastFailure = url, err.Error()
		}
		return err
	})
	return head, err
}

func (p pointerCatalog) read(ctx context.Context, url string) (version, error) {
	from, err := p.storeOf(ctx, url)
	if err != nil {
		return version{}, err
	}
	key, inside := from.Key(url)
	if !inside {
		return version{}, fmt.Errorf("the catalog points to %s, which is not in %s", url, from.URL(""))
	}
	metadata, err := readMetadata(ctx, from, key)
	if err != nil {
		return version{}, err
	}
	at, err := p.placeOf(ctx, metadata, nil)
	return version{url: url, metadata: metadata, place: at}, err
}

func (p pointerCatalog) reserve(_ context.Context, shape Shape) (draft, error) {
	d := draftAt(defaultPlace(p.warehouse, p.name), shape)
	d.place = d.place.taggedFor(d.id)
	return d, nil
}

func (p pointerCatalog) publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return version{}, err
	}
	at = at.taggedFor(metadata.TableUUID())
	key := nextMetadataKey(base, at)
	if err := at.store.Put(ctx, key, text); err != nil {
		return version{}, err
	}
	head := version{url: at.store.URL(key), metadata: metadata, place: at}
	err = p.server.Swap(ctx, p.name, base.url, head.url, metadata)
	if errors.Is(err, commit.ErrTaken) {
		return version{}, p.confirmTaken(ctx, base, head)
	}
	if err != nil {
		return version{}, err
	}
	if base.metadata != nil && prunesMetadata(metadata) {
		kept := head.metadataFiles()
		before := slices.Sorted(maps.Keys(base.metadataFiles()))
		at.removeUnlisted(slices.DeleteFunc(before, func(url string) bool { return kept[url] }))
	}
	return head, nil
}

// nextMetadataKey names the metadata file that follows base. Other engines expect a number and a UUID in the name.
// Our UUID starts with the table's tag, so that a sweep can tell whose file it is.
func nextMetadataKey(base version, at place) string {
	number := 0
	if match := fileNumber.FindStringSubmatch(path.Base(base.url)); match != nil {
		last, _ := strconv.Atoi(match[1]) // 9 digits always fit
		number = last + 1
	}
	id := at.tag + uuid.NewString()[len(at.tag):]
	return fmt.Sprintf("%smetadata/%05d-%s.metadata.json", at.folder, number, id)
}

// confirmTaken checks a refusal against the table. A proxy or a client that sends a request twice gets
// a refusal for the second, after the first has landed.
func (p pointerCatalog) confirmTaken(ctx context.Context, base, offered version) error {
	head, err := p.newest(ctx, base)
	if err != nil {
		return err
	}
	if head.metadata != nil && head.metadata.TableUUID() == offered.metadata.TableUUID() {
		// A metadata log that does not go back as far as base cannot show that the offered version did not land.
		if log := head.metadataFiles(); log[offered.url] || !log[base.url] {
			return commit.ErrUnconfirmed
		}
	}
	offered.place.removeUnlisted([]string{offered.url})
	return commit.ErrTaken
}

func (pointerCatalog) rebases() bool { return false }

func (pointerCatalog) repair(context.Context, version) error { return nil }

func (p pointerCatalog) checkVacant(ctx context.Context) error {
	return defaultPlace(p.warehouse, p.name).checkNoVersions(ctx)
}

func (p pointerCatalog) drop(ctx context.Context) error {
	return dropFromServer(ctx, p, p.server, p.name)
}
