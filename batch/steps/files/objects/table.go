package objects

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
)

// TableError says that a selection includes data files of a lake table. Only the table's metadata says which of those
// files are current, so reading them all would give replaced, deleted and uncommitted rows.
type TableError struct {
	// URL is the table's folder, and Kind is its format with an article, as in "an Iceberg table".
	URL, Kind string
}

func (e *TableError) Error() string { return fmt.Sprintf("%s is %s", e.URL, e.Kind) }

// tableFormat is how to recognise one kind of table.
type tableFormat struct {
	kind string
	// prefixes start the keys of its metadata, from the table's folder.
	prefixes []string
	// marker matches one such key.
	marker *regexp.Regexp
}

var tableFormats = []tableFormat{
	{"a Delta table", []string{"_delta_log/"}, regexp.MustCompile(`^_delta_log/\d{20}\.`)},
	{"a Hudi table", []string{".hoodie/hoodie.properties"}, regexp.MustCompile(`^\.hoodie/hoodie\.properties$`)},
	{"a Paimon table", []string{"schema/schema-"}, regexp.MustCompile(`^schema/schema-\d+$`)},
	{
		"an Iceberg table", []string{"metadata/0", "metadata/v"},
		regexp.MustCompile(`^metadata/(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?$`),
	},
	{
		"the output of a Spark stream", []string{"_spark_metadata/"},
		regexp.MustCompile(`^_spark_metadata/\d+(\.compact)?$`),
	},
}

// hiveTransaction matches the folders of a transactional Hive table, which has no other metadata.
var hiveTransaction = regexp.MustCompile(`^(base_\d{7,}|(delete_)?delta_\d{7,}_\d{7,}(_\d{4})?)(_v\d+)?/`)

// maxProbeKeys bounds the search for a marker, in case a large folder merely has the name of a metadata folder.
const maxProbeKeys = 1000

// table is a table's folder, and its kind as in TableError. The zero value means no table.
type table struct{ folder, kind string }

// tableMarkedBy returns the table whose metadata this key is. Its kind is empty if there is none.
func tableMarkedBy(key string) table {
	// A marker is a file directly within one of the table's folders.
	folder := parentOf(parentOf(key))
	rest := key[len(folder):]
	for _, format := range tableFormats {
		if format.marker.MatchString(rest) {
			return table{folder, format.kind}
		}
	}
	if hiveTransaction.MatchString(rest) {
		return table{folder, "a transactional Hive table"}
	}
	return table{}
}

// holds reports whether a key may be one of the table's data files. Hidden keys are not: a pattern that names one asks
// for the metadata itself, which is allowed.
func (t table) holds(key string) bool {
	below, isBelow := strings.CutPrefix(key, t.folder)
	return t.kind != "" && isBelow && countHidden(below) == 0
}

// tableFinder watches the listing of each pattern in turn, and detects selected objects that belong to a table.
type tableFinder struct {
	store store.Store
	// probed holds the table, if any, of each folder above a listing.
	probed map[string]table

	// In key order a folder's keys are together, so it is enough to remember the last table and the last selected key.
	lastTable    table
	lastSelected string
	// probedParents says that the folders above the pattern have been probed.
	probedParents bool
}

func (f *tableFinder) startListing() {
	f.lastTable = table{}
	f.lastSelected = ""
	f.probedParents = false
}

// observe takes the next key of the listing. It returns a *TableError once it knows that a selected key is in a table.
func (f *tableFinder) observe(ctx context.Context, p Pattern, key string, selected bool) error {
	if p.wildcard == nil && key == p.prefix {
		return nil // a single file that is named outright is allowed
	}
	if selected {
		f.lastSelected = key
	}
	if selected && !f.probedParents {
		f.probedParents = true
		if err := f.probeParents(ctx, p); err != nil {
			return err
		}
	}
	// Hudi nests a metadata table inside each table, so lastTable stays the outer one while keys are below it.
	if f.lastTable.kind == "" || !strings.HasPrefix(key, f.lastTable.folder) {
		f.lastTable = tableMarkedBy(key)
	}
	if f.lastSelected != "" && f.lastTable.holds(f.lastSelected) {
		return &TableError{f.store.URL(f.lastTable.folder), f.lastTable.kind}
	}
	return nil
}

// probeParents finds a table whose metadata is outside the pattern's listing.
func (f *tableFinder) probeParents(ctx context.Context, p Pattern) error {
	folder := p.fixedFolder()
	if p.wildcard == nil || folder == p.prefix {
		if folder == "" {
			return nil
		}
		folder = parentOf(folder)
	}
	for ; ; folder = parentOf(folder) {
		found, err := f.probe(ctx, folder)
		if err != nil || found.kind != "" {
			f.lastTable = found
			return err
		}
		if folder == "" {
			return nil
		}
	}
}

// probe returns the table whose folder this is, if any.
func (f *tableFinder) probe(ctx context.Context, folder string) (table, error) {
	found, known := f.probed[folder]
	if known {
		return found, nil
	}
	for _, format := range tableFormats {
		for _, prefix := range format.prefixes {
			marked, err := f.hasMarker(ctx, folder, prefix, format.marker)
			if err != nil {
				return table{}, err
			}
			if marked {
				found = table{folder, format.kind}
			}
		}
	}
	f.probed[folder] = found
	return found, nil
}

func (f *tableFinder) hasMarker(ctx context.Context, folder, prefix string, marker *regexp.Regexp) (bool, error) {
	seen := 0
	for object, err := range f.store.List(ctx, folder+prefix) {
		if retry.IsTransient(err) {
			return false, err
		}
		// A job may have the right to list only its own folder.
		if err != nil || seen == maxProbeKeys {
			break
		}
		if marker.MatchString(object.Key[len(folder):]) {
			return true, nil
		}
		seen++
	}
	return false, ctx.Err()
}

// TableMarkedBy returns the folder of the table whose metadata this key is.
func TableMarkedBy(key string) (folder string, found bool) {
	marked := tableMarkedBy(key)
	return marked.folder, marked.kind != ""
}

// TableAbove returns the folder of a table inside which all keys with this prefix lie.
func TableAbove(ctx context.Context, in store.Store, prefix string) (folder string, found bool, err error) {
	finder := tableFinder{store: in, probed: map[string]table{}}
	// With a letter added, a prefix that ends in a slash starts the search at that folder and not at its parent.
	for folder = parentOf(prefix + "x"); ; folder = parentOf(folder) {
		probed, err := finder.probe(ctx, folder)
		if err != nil || probed.kind != "" || folder == "" {
			return folder, probed.kind != "", err
		}
	}
}
