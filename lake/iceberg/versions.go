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
	"time"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
)

var versionFile = regexp.MustCompile(`/v(\d{1,15})(\.gz)?\.metadata\.json$`)

// versions is the file-system catalog of one table: numbered metadata files,
// of which the highest is the table. version-hint.text is only for other
// engines, and is never believed here.
type versions struct{ place }

func (v versions) key(number int64) string {
	return fmt.Sprintf("%smetadata/v%d.metadata.json", v.folder, number)
}

// list returns the stored versions, oldest first and without their metadata.
func (v versions) list(ctx context.Context) ([]version, error) {
	var stored []version
	for object, err := range v.store.List(ctx, v.folder+"metadata/v") {
		if err != nil {
			return nil, err
		}
		if match := versionFile.FindStringSubmatch(object.Key); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64)
			stored = append(stored, version{url: v.store.URL(object.Key), place: v.place, number: number, object: object})
		}
	}
	slices.SortFunc(stored, func(a, b version) int { return cmp.Compare(a.number, b.number) })
	return stored, nil
}

func (v versions) newest(ctx context.Context, known version) (version, error) {
	for {
		stored, err := v.list(ctx)
		if err != nil || len(stored) == 0 {
			return version{}, err
		}
		head := stored[len(stored)-1]
		if head.number == known.number && head.object.Size == known.object.Size && head.object.Modified.Equal(known.object.Modified) {
			return known, nil
		}
		head.metadata, err = v.read(ctx, head.object.Key)
		if !errors.Is(err, store.ErrNotFound) {
			return head, err
		}
	}
}

func (v versions) read(ctx context.Context, key string) (table.Metadata, error) {
	if strings.HasSuffix(key, ".gz.metadata.json") {
		// A second spelling of a number would let two writers both take it.
		return nil, fmt.Errorf("%s is compressed; set the table's write.metadata.compression-codec to none", v.store.URL(key))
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
	if err := v.store.PutIfAbsent(ctx, v.key(number), text); errors.Is(err, store.ErrExists) {
		return version{}, ErrTaken
	} else if err != nil {
		return version{}, err
	}
	// The number may have been free only because it was used and pruned long
	// ago. Then there are higher ones, and only they can say if this one counts.
	stored, err := v.list(ctx)
	if err != nil {
		return version{}, err
	}
	if len(stored) == 0 || stored[len(stored)-1].number != number {
		return version{}, errUnproven
	}
	head := stored[len(stored)-1]
	head.metadata = metadata
	if err := v.writeHint(ctx, number); err != nil {
		return version{}, err
	}
	v.prune(ctx, stored, metadata)
	return head, nil
}

// writeHint points the hint at a version. The store cannot refuse an older
// number, so a writer that finds itself overtaken writes the newer one.
func (v versions) writeHint(ctx context.Context, number int64) error {
	for {
		if err := v.store.Put(ctx, v.folder+"metadata/version-hint.text", []byte(strconv.FormatInt(number, 10))); err != nil {
			return err
		}
		stored, err := v.list(ctx)
		if err != nil || len(stored) == 0 || stored[len(stored)-1].number <= number {
			return err
		}
		number = stored[len(stored)-1].number
	}
}

func (versions) rebases() bool { return false }

// mend writes the hint that a writer left out.
func (v versions) mend(ctx context.Context, head version) error {
	text, err := v.store.Get(ctx, v.folder+"metadata/version-hint.text")
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if hinted, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); hinted >= head.number {
		return nil
	}
	return v.writeHint(ctx, head.number)
}

// prune deletes the versions that fell out of the metadata log, where the table
// asks for that. What it fails to delete goes with the next commit.
func (v versions) prune(ctx context.Context, stored []version, metadata table.Metadata) {
	if !prunes(metadata) {
		return
	}
	keep := max(1, metadata.Properties().GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault))
	oldestKept := stored[len(stored)-1].number - int64(keep)
	for _, old := range stored {
		if old.number >= oldestKept || v.store.Delete(ctx, old.object.Key) != nil {
			return
		}
	}
}

func (v versions) drop(ctx context.Context) error { return store.DeleteAll(ctx, v.store, v.folder) }

func (v versions) checkVacant(ctx context.Context) error {
	key, err := v.catalogFile(ctx, time.Time{})
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("%s belongs to a table of another catalog; name that under lake.catalog, "+
		"or choose another warehouse or table name", v.store.URL(key))
}

// checkNotMoved refuses a table that was registered in a catalog and has gone on there. Two histories
// would share its files, and each one's maintenance would delete those of the other.
func (v versions) checkNotMoved(ctx context.Context, head version) error {
	key, err := v.catalogFile(ctx, head.object.Modified)
	if err != nil || key == "" {
		return err
	}
	return fmt.Errorf("it has moved into a catalog, which wrote %s; name that catalog under lake.catalog",
		v.store.URL(key))
}

// catalogFile returns the key of a catalog's metadata file from a time or later, or nothing. Those are named
// 00000-<id>.metadata.json.
func (v versions) catalogFile(ctx context.Context, from time.Time) (string, error) {
	for object, err := range v.store.List(ctx, v.folder+"metadata/0") {
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(object.Key, ".metadata.json") && !object.Modified.Before(from) {
			return object.Key, nil
		}
	}
	return "", nil
}
