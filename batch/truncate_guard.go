package batch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lakefeed/connectors/store"
)

// shownFolders is how many folders a refusal names.
const shownFolders = 5

// tableMarker matches a file that only a table has: Iceberg's, Paimon's, Hudi's or Delta's. Its first group is the
// table's folder. tableMarkerPrefixes start the same files, seen from that folder.
var (
	tableMarker = regexp.MustCompile(
		`^(|.*/)(?:metadata/[^/]+\.metadata\.json(?:\.gz)?|schema/schema-0|\.hoodie/hoodie\.properties|_delta_log/\d+\.json)$`)
	tableMarkerPrefixes = []string{"metadata/", "schema/schema-0", ".hoodie/hoodie.properties", "_delta_log/"}
)

// checkTruncate refuses a truncate that would delete more than earlier output. It reports whether there is anything
// to delete.
func (s *objectSink) checkTruncate(ctx context.Context) (deletes bool, err error) {
	var tables, neighbours []string
	for object, err := range s.old(ctx) {
		if err != nil {
			return false, err
		}
		deletes = true
		if table, found := lakeFolder(object.Key); found {
			tables = addShown(tables, s.store.URL(table))
		}
		if folder, found := neighbouringFolder(s.scope, object.Key); found {
			neighbours = addShown(neighbours, s.store.URL(folder))
		}
	}
	if deletes && len(tables) == 0 {
		if tables, err = s.enclosingTable(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case len(tables) > 0:
		return false, s.refuseTruncate("files of the table or warehouse at "+strings.Join(tables, ", "),
			"write to a folder that holds no table, or replace a table's rows with a table writer's overwrite")
	case len(neighbours) > 0:
		return false, s.refuseTruncate("the neighbouring folder "+strings.Join(neighbours, ", "),
			fmt.Sprintf("write into a folder of its own, as with the object %q", s.object+"/part"))
	}
	return deletes, nil
}

func (s *objectSink) refuseTruncate(victim, remedy string) error {
	return fmt.Errorf("truncate on %s would delete %s; %s", s.store.URL(s.scope), victim, remedy)
}

func addShown(folders []string, folder string) []string {
	if len(folders) == shownFolders || slices.Contains(folders, folder) {
		return folders
	}
	return append(folders, folder)
}

// lakeFolder returns the table or the warehouse to whose metadata a key belongs.
func lakeFolder(key string) (folder string, found bool) {
	if match := tableMarker.FindStringSubmatch(key); match != nil {
		return match[1], true
	}
	// A sync keeps its progress there beside plain files too.
	at := strings.Index("/"+key, "/_lakefeed/")
	if at < 0 || strings.HasPrefix(key[at:], syncRecordFolder) {
		return "", false
	}
	return key[:at], true
}

// neighbouringFolder returns the folder of a key that the scope only starts the name of: sales_returns/ for sales.
func neighbouringFolder(scope, key string) (folder string, found bool) {
	rest, _, inFolder := strings.Cut(key[len(scope):], "/")
	return scope + rest + "/", inFolder && rest != "" && !strings.HasSuffix(scope, "/")
}

// enclosingTable returns the address of the table inside which the scope lies, if there is one.
func (s *objectSink) enclosingTable(ctx context.Context) ([]string, error) {
	steps := strings.SplitAfter(s.scope, "/")
	for depth := range steps {
		folder := strings.Join(steps[:depth], "")
		found, err := isTableFolder(ctx, s.store, folder)
		// A login may have the right to list its own prefix only.
		if errors.Is(err, store.ErrUnavailable) {
			return nil, err
		}
		if found {
			return []string{s.store.URL(folder)}, nil
		}
	}
	return nil, nil
}

func isTableFolder(ctx context.Context, in store.Store, folder string) (bool, error) {
	for _, prefix := range tableMarkerPrefixes {
		for object, err := range in.ListShallow(ctx, folder+prefix) {
			if err != nil {
				return false, err
			}
			if tableMarker.MatchString(object.Key) {
				return true, nil
			}
		}
	}
	return false, nil
}

// checkInputSurvives refuses a truncate that would delete an object which the job reads, through whichever datasource.
func (s *objectSink) checkInputSurvives(ctx context.Context, from source) error {
	input := objectsBehind(from)
	if input == nil || input.datasource.Bucket != s.datasource.Bucket {
		return nil
	}
	folder := s.scope[:strings.LastIndexByte(s.scope, '/')+1]
	folderPath := strings.TrimSuffix(physicalPath(s.store.URL(folder)), "/") + "/"
	for object, err := range input.all(ctx) {
		if err != nil {
			return err
		}
		address := input.store.URL(object.Key)
		name, below := strings.CutPrefix(physicalPath(address), folderPath)
		key := folder + name
		if !below || !strings.HasPrefix(key, s.scope) || s.exact && key != s.object {
			continue
		}
		// Two servers may each have a bucket of this name.
		same, err := isSameObject(ctx, s.store, key, object)
		if err != nil {
			return err
		}
		if same {
			return s.refuseTruncate("the job's own input, "+address, "write to another folder")
		}
	}
	return nil
}

// objectsBehind returns nil for a source that reads no objects.
func objectsBehind(from source) *objectSource {
	if transformed, ok := from.(*transformedSource); ok {
		return objectsBehind(transformed.source)
	}
	objects, _ := from.(*objectSource)
	return objects
}

// physicalPath is the same for all addresses of an object: it has no scheme and no symbolic links.
func physicalPath(address string) string {
	scheme, path, _ := strings.Cut(address, "://")
	if scheme != "file" {
		return path
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path // it is gone, so nothing leads to it
	}
	return filepath.ToSlash(resolved)
}

func isSameObject(ctx context.Context, in store.Store, key string, other store.Object) (bool, error) {
	object, err := in.Stat(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	// A listing has finer times than a single object's headers.
	return object.Size == other.Size && object.Modified.Sub(other.Modified).Abs().Seconds() <= 1, err
}
