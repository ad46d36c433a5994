package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake/commit"
)

var versionFile = regexp.MustCompile(`/v(\d{1,15})(\.gz)?\.metadata\.json$`)

// fileSystemCatalog is the catalog of one table without a server: numbered metadata files, of which the highest is
// the head. version-hint.text is kept up to date for other engines, and lakefeed never relies on it.
type fileSystemCatalog struct{ place }

func (c fileSystemCatalog) key(number int64) string {
	return fmt.Sprintf("%smetadata/v%d.metadata.json", c.folder, number)
}

func (c fileSystemCatalog) hintKey() string { return c.folder + "metadata/version-hint.text" }

// list returns the stored versions, oldest first and without their metadata.
func (c fileSystemCatalog) list(ctx context.Context) ([]version, error) {
	var stored []version
	for object, err := range c.store.List(ctx, c.folder+"metadata/v") {
		if err != nil {
			return nil, err
		}
		match := versionFile.FindStringSubmatch(object.Key)
		if match == nil {
			continue
		}
		number, _ := strconv.ParseInt(match[1], 10, 64) // 15 digits always fit
		stored = append(stored, version{url: c.store.URL(object.Key), place: c.place, number: number, object: object})
	}
	slices.SortFunc(stored, func(a, b version) int { return cmp.Compare(a.number, b.number) })
	return stored, nil
}

// highest returns the last of the listed versions, or the zero version.
func highest(stored []version) version {
	if len(stored) == 0 {
		return version{}
	}
	return stored[len(stored)-1]
}

func (c fileSystemCatalog) newest(ctx context.Context, known version) (head version, err error) {
	err = commit.ReadHead(ctx, func() error {
		stored, err := c.list(ctx)
		head = highest(stored)
		switch {
		case err != nil || len(stored) == 0:
			return err
		case head.isSameFile(known):
			head = known
			return nil
		}
		head.metadata, err = c.read(ctx, head.object.Key)
		return err
	})
	return head, err
}

// isSameFile compares more than the numbers, because a table that was dropped and made again has the same ones.
func (v version) isSameFile(other version) bool {
	return v.number == other.number && v.object.Size == other.object.Size &&
		v.object.Modified.Equal(other.object.Modified)
}

func (c fileSystemCatalog) read(ctx context.Context, key string) (table.Metadata, error) {
	if strings.HasSuffix(key, ".gz.metadata.json") {
		// With two file names for one number, put-if-absent would let two writers both take that number.
		return nil, fmt.Errorf("%s is compressed; set the table's write.metadata.compression-codec to none",
			c.store.URL(key))
	}
	return readMetadata(ctx, c.store, key)
}

func (c fileSystemCatalog) reserve(_ context.Context, shape Shape) (draft, error) {
	return draftAt(c.place, shape), nil
}

func (c fileSystemCatalog) publish(
	ctx context.Context, base version, _ place, metadata table.Metadata,
) (version, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return version{}, err
	}
	number := base.number + 1
	err = c.store.PutIfAbsent(ctx, c.key(number), text)
	if errors.Is(err, store.ErrExists) {
		return version{}, commit.ErrTaken
	}
	if err != nil {
		return version{}, err
	}
	// The number may have been free only because it was used and pruned long
	// ago. Then there are higher ones, and only they can say if this one counts.
	stored, err := c.list(ctx)
	if err != nil {
		return version{}, err
	}
	head := highest(stored)
	if head.number != number {
		return version{}, commit.ErrUnconfirmed
	}
	head.metadata = metadata

	var pruning sync.WaitGroup
	defer pruning.Wait()
	pruning.Go(func() { c.prune(ctx, stored, metadata) })
	return head, c.writeHint(ctx, number)
}

// writeHint points the hint at a version, or at a newer one if it finds any.
func (c fileSystemCatalog) writeHint(ctx context.Context, number int64) error {
	return commit.UpdateHint(ctx, func() error {
		if err := c.store.Put(ctx, c.hintKey(), strconv.AppendInt(nil, number, 10)); err != nil {
			return err
		}
		stored, err := c.list(ctx)
		if err != nil || highest(stored).number <= number {
			return err
		}
		number = highest(stored).number
		return commit.ErrHeadMoved
	})
}

func (fileSystemCatalog) rebases() bool { return false }

// repair writes the hint that a writer left out.
func (c fileSystemCatalog) repair(ctx context.Context, head version) error {
	text, err := c.store.Get(ctx, c.hintKey())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	hinted, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // a missing or damaged hint is 0
	if hinted >= head.number {
		return nil
	}
	return c.writeHint(ctx, head.number)
}

// prune deletes the versions that fell out of the metadata log, where the table
// asks for that. What it fails to delete goes with the next commit.
func (c fileSystemCatalog) prune(ctx context.Context, stored []version, metadata table.Metadata) {
	if !prunesMetadata(metadata) {
		return
	}
	keep := metadata.Properties().GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault)
	oldestKept := highest(stored).number - int64(max(1, keep))
	for _, old := range stored {
		if old.number >= oldestKept {
			return
		}
		if err := c.store.Delete(ctx, old.object.Key); err != nil {
			return
		}
	}
}

func (c fileSystemCatalog) drop(ctx context.Context) error {
	return store.DeleteAll(ctx, c.store, c.folder)
}

func (c fileSystemCatalog) checkVacant(ctx context.Context) error {
	key, err := c.findCatalogFile(ctx, time.Time{})
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("%s belongs to a table of another catalog; name that under lake.catalog, "+
		"or choose another warehouse or table name", c.store.URL(key))
}

// checkNotMoved refuses a table that was registered in a catalog and has gone on there. Two histories
// would share its files, and each one's maintenance would delete those of the other.
func (c fileSystemCatalog) checkNotMoved(ctx context.Context, head version) error {
	key, err := c.findCatalogFile(ctx, head.object.Modified)
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("it has moved into a catalog, which wrote %s; name that catalog under lake.catalog",
		c.store.URL(key))
}

// findCatalogFile returns the key of a metadata file that a catalog server wrote no earlier than since, or "".
// Servers name theirs 00000-<id>.metadata.json.
func (c fileSystemCatalog) findCatalogFile(ctx context.Context, since time.Time) (string, error) {
	for object, err := range c.store.List(ctx, c.folder+"metadata/0") {
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(object.Key, ".metadata.json") && !object.Modified.Before(since) {
			return object.Key, nil
		}
	}
	return "", nil
}
