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

// versions is the file-system catalog of one table: numbered metadata files, of which the highest is the table.
// version-hint.text is kept for other engines, and is never believed here.
type versions struct{ place }

func (v versions) key(number int64) string {
	return fmt.Sprintf("%smetadata/v%d.metadata.json", v.folder, number)
}

func (v versions) hintKey() string { return v.folder + "metadata/version-hint.text" }

// list returns the stored versions, oldest first and without their metadata.
func (v versions) list(ctx context.Context) ([]version, error) {
	var stored []version
	for object, err := range v.store.List(ctx, v.folder+"metadata/v") {
		if err != nil {
			return nil, err
		}
		match := versionFile.FindStringSubmatch(object.Key)
		if match == nil {
			continue
		}
		number, _ := strconv.ParseInt(match[1], 10, 64) // 15 digits always fit
		stored = append(stored, version{url: v.store.URL(object.Key), place: v.place, number: number, object: object})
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

func (v versions) newest(ctx context.Context, known version) (head version, err error) {
	err = commit.ReadHead(ctx, func() error {
		stored, err := v.list(ctx)
		head = highest(stored)
		switch {
		case err != nil || len(stored) == 0:
			return err
		case head.isSameFile(known):
			head = known
			return nil
		}
		head.metadata, err = v.read(ctx, head.object.Key)
		return err
	})
	return head, err
}

// isSameFile compares more than the numbers, because a table that was dropped and made again has the same ones.
func (v version) isSameFile(other version) bool {
	return v.number == other.number && v.object.Size == other.object.Size &&
		v.object.Modified.Equal(other.object.Modified)
}

func (v versions) read(ctx context.Context, key string) (table.Metadata, error) {
	if strings.HasSuffix(key, ".gz.metadata.json") {
		// A second spelling of a number would let two writers both take it.
		return nil, fmt.Errorf("%s is compressed; set the table's write.metadata.compression-codec to none",
			v.store.URL(key))
	}
	return readMetadata(ctx, v.store, key)
}

func (v versions) reserve(_ context.Context, shape Shape) (draft, error) {
	return draftAt(v.place, shape), nil
}

func (v versions) publish(ctx context.Context, base version, _ place, metadata table.Metadata) (version, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return version{}, err
	}
	number := base.number + 1
	err = v.store.PutIfAbsent(ctx, v.key(number), text)
	if errors.Is(err, store.ErrExists) {
		return version{}, commit.ErrTaken
	}
	if err != nil {
		return version{}, err
	}
	// The number may have been free only because it was used and pruned long
	// ago. Then there are higher ones, and only they can say if this one counts.
	stored, err := v.list(ctx)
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
	pruning.Go(func() { v.prune(ctx, stored, metadata) })
	return head, v.writeHint(ctx, number)
}

// writeHint points the hint at a version, or at a newer one if it finds any.
func (v versions) writeHint(ctx context.Context, number int64) error {
	return commit.UpdateHint(ctx, func() error {
		if err := v.store.Put(ctx, v.hintKey(), strconv.AppendInt(nil, number, 10)); err != nil {
			return err
		}
		stored, err := v.list(ctx)
		if err != nil || highest(stored).number <= number {
			return err
		}
		number = highest(stored).number
		return commit.ErrHeadMoved
	})
}

func (versions) rebases() bool { return false }

// repair writes the hint that a writer left out.
func (v versions) repair(ctx context.Context, head version) error {
	text, err := v.store.Get(ctx, v.hintKey())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	hinted, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // a missing or damaged hint is 0
	if hinted >= head.number {
		return nil
	}
	return v.writeHint(ctx, head.number)
}

// prune deletes the versions that fell out of the metadata log, where the table
// asks for that. What it fails to delete goes with the next commit.
func (v versions) prune(ctx context.Context, stored []version, metadata table.Metadata) {
	if !prunesMetadata(metadata) {
		return
	}
	keep := metadata.Properties().GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault)
	oldestKept := highest(stored).number - int64(max(1, keep))
	for _, old := range stored {
		if old.number >= oldestKept {
			return
		}
		if err := v.store.Delete(ctx, old.object.Key); err != nil {
			return
		}
	}
}

func (v versions) drop(ctx context.Context) error { return store.DeleteAll(ctx, v.store, v.folder) }

func (v versions) checkVacant(ctx context.Context) error {
	key, err := v.findCatalogFile(ctx, time.Time{})
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("%s belongs to a table of another catalog; name that under lake.catalog, "+
		"or choose another warehouse or table name", v.store.URL(key))
}

// checkNotMoved refuses a table that was registered in a catalog and has gone on there. Two histories
// would share its files, and each one's maintenance would delete those of the other.
func (v versions) checkNotMoved(ctx context.Context, head version) error {
	key, err := v.findCatalogFile(ctx, head.object.Modified)
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("it has moved into a catalog, which wrote %s; name that catalog under lake.catalog",
		v.store.URL(key))
}

// findCatalogFile returns the key of a metadata file that a catalog wrote at some time or later, or "".
// Catalogs name theirs 00000-<id>.metadata.json.
func (v versions) findCatalogFile(ctx context.Context, since time.Time) (string, error) {
	for object, err := range v.store.List(ctx, v.folder+"metadata/0") {
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(object.Key, ".metadata.json") && !object.Modified.Before(since) {
			return object.Key, nil
		}
	}
	return "", nil
}
