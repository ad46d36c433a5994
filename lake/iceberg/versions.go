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

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
)

var (
	// errTaken means that the version was certainly not published.
	errTaken = errors.New("another writer took the version number")
	// errUnproven means that the version was written, and the newest one shows no sign of it.
	errUnproven = errors.New("the version is not in the table's history")

	versionFile = regexp.MustCompile(`/v(\d{1,15})(\.gz)?\.metadata\.json$`)
)

// versions is the file-system catalog of one table: numbered metadata files,
// of which the highest is the table. version-hint.text is only for other
// engines, and is never believed here.
type versions struct {
	store  store.Store
	folder string
}

// version is one metadata file. The zero value is a table that does not exist.
type version struct {
	number   int64
	object   store.Object
	metadata table.Metadata
}

func (v versions) key(number int64) string {
	return fmt.Sprintf("%sv%d.metadata.json", v.folder, number)
}

// list returns the stored versions, oldest first and without their metadata.
func (v versions) list(ctx context.Context) ([]version, error) {
	var stored []version
	for object, err := range v.store.List(ctx, v.folder+"v") {
		if err != nil {
			return nil, err
		}
		if match := versionFile.FindStringSubmatch(object.Key); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64)
			stored = append(stored, version{number: number, object: object})
		}
	}
	slices.SortFunc(stored, func(a, b version) int { return cmp.Compare(a.number, b.number) })
	return stored, nil
}

// newest returns the highest version, and reads it unless it is known.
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
	text, err := v.store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	metadata, err := table.ParseMetadataBytes(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid Iceberg metadata: %w", v.store.URL(key), err)
	}
	return metadata, nil
}

// publish makes metadata the version after base. After any error but errTaken
// the version may still be, or become, part of the table.
func (v versions) publish(ctx context.Context, base version, metadata table.Metadata) (version, error) {
	text, err := json.Marshal(metadata)
	if err != nil {
		return version{}, err
	}
	number := base.number + 1
	if err := v.store.PutIfAbsent(ctx, v.key(number), text); errors.Is(err, store.ErrExists) {
		return version{}, errTaken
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
		if err := v.store.Put(ctx, v.folder+"version-hint.text", []byte(strconv.FormatInt(number, 10))); err != nil {
			return err
		}
		stored, err := v.list(ctx)
		if err != nil || len(stored) == 0 || stored[len(stored)-1].number <= number {
			return err
		}
		number = stored[len(stored)-1].number
	}
}

// repairHint finishes the work of a writer that died between a version and its hint.
func (v versions) repairHint(ctx context.Context, head version) error {
	text, err := v.store.Get(ctx, v.folder+"version-hint.text")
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
	properties := metadata.Properties()
	if !properties.GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	keep := max(1, properties.GetInt(table.MetadataPreviousVersionsMaxKey, table.MetadataPreviousVersionsMaxDefault))
	oldestKept := stored[len(stored)-1].number - int64(keep)
	for _, old := range stored {
		if old.number >= oldestKept || v.store.Delete(ctx, old.object.Key) != nil {
			return
		}
	}
}

// checkUnclaimed refuses a folder whose table is kept by some other catalog,
// which names its metadata files 00000-<id>.metadata.json.
func (v versions) checkUnclaimed(ctx context.Context) error {
	for object, err := range v.store.List(ctx, v.folder+"0") {
		if err != nil {
			return err
		}
		if strings.HasSuffix(object.Key, ".metadata.json") {
			return fmt.Errorf("%s belongs to a table of another catalog; choose another warehouse or table name", v.store.URL(object.Key))
		}
	}
	return nil
}
