package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Pointers is a catalog that holds only the address of each table's metadata file.
type Pointers interface {
	Directory
	// Current returns that address, or "" for a table that does not exist.
	Current(ctx context.Context, name lake.Name) (string, error)
	// Swap replaces the address from with to, or returns ErrTaken if it is another. An
	// empty from creates the table, and its database. metadata is what the new file holds.
	Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error
}

// fileNumber also reads the name of a table that was registered from the file-system layout.
var fileNumber = regexp.MustCompile(`^v?(\d{1,9})[-.]`)

// pointer is the catalog of one table in Pointers. A commit is conditional on the
// very file that it was checked against.
type pointer struct {
	reach
	server Pointers
	name   lake.Name
}

func (p pointer) newest(ctx context.Context, known version) (version, error) {
	var missing error
	for last := ""; ; {
		url, err := p.server.Current(ctx, p.name)
		switch {
		case err != nil || url == "":
			return version{}, err
		case url == known.url:
			return known, nil
		case url == last:
			return version{}, fmt.Errorf("the catalog points to a file that is not there: %w", missing)
		}
		// The file may have been replaced and pruned since the catalog named it.
		head, err := p.read(ctx, url)
		if !errors.Is(err, store.ErrNotFound) {
			return head, err
		}
		last, missing = url, err
	}
}

func (p pointer) read(ctx context.Context, url string) (head version, err error) {
	in, err := p.storeOf(ctx, url)
	if err != nil {
		return version{}, err
	}
	key, inside := in.Key(url)
	if head.url = url; !inside {
		return version{}, fmt.Errorf("the catalog points to %s, which is not in %s", url, in.URL(""))
	}
	if head.metadata, err = readMetadata(ctx, in, key); err == nil {
		head.place, err = p.placeOf(ctx, head.metadata, nil)
	}
	return head, err
}

func (p pointer) reserve(_ context.Context, shape Shape) (draft, error) {
	d := draftAt(defaultPlace(p.warehouse, p.name), shape)
	d.place = d.place.taggedFor(d.id)
	return d, nil
}

func (p pointer) publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return version{}, err
	}
	number := -1
	if match := fileNumber.FindStringSubmatch(path.Base(base.url)); match != nil {
		number, _ = strconv.Atoi(match[1])
	}
	// Other engines expect a UUID in the name. Ours starts with the table's tag.
	at = at.taggedFor(metadata.TableUUID())
	key := fmt.Sprintf("%smetadata/%05d-%s%s.metadata.json", at.folder, number+1, at.tag, uuid.NewString()[len(at.tag):])
	head := version{url: at.store.URL(key), metadata: metadata, place: at}
	if err := at.store.Put(ctx, key, text); err != nil {
		return version{}, err
	}
	if err := p.server.Swap(ctx, p.name, base.url, head.url, metadata); errors.Is(err, ErrTaken) {
		return version{}, p.confirmTaken(ctx, base, head)
	} else if err != nil {
		return version{}, err
	}
	if base.metadata != nil && prunes(metadata) {
		kept := logOf(head)
		var dropped []string
		for url := range logOf(base) {
			if !kept[url] {
				dropped = append(dropped, url)
			}
		}
		at.removeUnlisted(dropped)
	}
	return head, nil
}

// confirmTaken checks a refusal, which may be the answer to a request that something on the way sent twice.
func (p pointer) confirmTaken(ctx context.Context, base, offered version) error {
	head, err := p.newest(ctx, base)
	if err != nil {
		return err
	}
	if head.metadata != nil && head.metadata.TableUUID() == offered.metadata.TableUUID() {
		if log := logOf(head); log[offered.url] || !log[base.url] {
			return errUnproven
		}
	}
	offered.place.removeUnlisted([]string{offered.url})
	return ErrTaken
}

// logOf returns the addresses of a version's file and of the earlier ones that it lists.
func logOf(v version) map[string]bool {
	urls := map[string]bool{v.url: true}
	for earlier := range v.metadata.PreviousFiles() {
		urls[earlier.MetadataFile] = true
	}
	return urls
}

// prunes reports whether a table wants the files that leave its metadata log deleted.
func prunes(metadata table.Metadata) bool {
	return metadata.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false)
}

func (pointer) rebases() bool { return false }

func (pointer) mend(context.Context, version) error { return nil }

func (p pointer) checkVacant(ctx context.Context) error {
	return defaultPlace(p.warehouse, p.name).checkNoVersions(ctx)
}

func (p pointer) drop(ctx context.Context) error { return dropListed(ctx, p, p.server, p.name) }

// dropListed removes a table from its catalog, and then the files that are certainly its own.
func dropListed(ctx context.Context, from catalog, directory Directory, name lake.Name) error {
	head, err := from.newest(ctx, version{})
	if err != nil || head.metadata == nil {
		return err
	}
	if err := directory.Forget(ctx, name); err != nil {
		return err
	}
	at, log := head.place, logOf(head)
	for object, err := range at.store.List(ctx, at.folder) {
		if err == nil && (at.owns(object.Key) || log[at.store.URL(object.Key)]) {
			err = at.store.Delete(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
