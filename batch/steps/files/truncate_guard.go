package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/connectors/store"
)

// maxShownFolders is how many folders a refusal names.
const maxShownFolders = 5

// checkTruncate refuses a truncate that would delete more than earlier output: a table, a neighbouring folder, or the
// job's own input. input is nil unless the job reads files.
func (s *sink) checkTruncate(ctx context.Context, input *source) error {
	var tables, neighbours []string
	deletes := false
	for object, err := range s.oldObjects(ctx) {
		if err != nil {
			return err
		}
		deletes = true
		if table, found := lakeFolder(object.Key); found {
			tables = addFolder(tables, s.store.URL(table))
		}
		if folder, found := neighbouringFolder(s.scope, object.Key); found {
			neighbours = addFolder(neighbours, s.store.URL(folder))
		}
	}
	if !deletes {
		return nil
	}
	table, found, err := objects.TableAbove(ctx, s.store, s.scope)
	if err != nil {
		return err
	}
	if found {
		tables = []string{s.store.URL(table)}
	}
	switch {
	case len(tables) > 0:
		return s.refuseTruncate("files of the table or warehouse at "+strings.Join(tables, ", "),
			"write to a folder that holds no table, or replace a table's rows with a table writer's overwrite")
	case len(neighbours) > 0:
		return s.refuseTruncate("the neighbouring folder "+strings.Join(neighbours, ", "),
			fmt.Sprintf("write into a folder of its own, as with the object %q", s.object+"/part"))
	}
	return s.checkInputSurvives(ctx, input)
}

func (s *sink) refuseTruncate(what, remedy string) error {
	return fmt.Errorf("truncate on %s would delete %s; %s", s.store.URL(s.scope), what, remedy)
}

// addFolder adds a folder to the list for an error message, unless the list has it already or is full.
func addFolder(folders []string, folder string) []string {
	if len(folders) == maxShownFolders || slices.Contains(folders, folder) {
		return folders
	}
	return append(folders, folder)
}

// lakeFolder returns the table or the warehouse to whose metadata a key belongs.
func lakeFolder(key string) (folder string, found bool) {
	if table, found := objects.TableMarkedBy(key); found {
		return table, true
	}
	// _lakefeed marks a warehouse, except for a sync's progress, which is also kept beside plain files.
	at := strings.Index("/"+key, "/_lakefeed/")
	if at < 0 || strings.HasPrefix(key[at:], flow.SyncFolder) {
		return "", false
	}
	return key[:at], true
}

// neighbouringFolder returns a key's folder if the scope is only the start of that folder's name, as sales is of
// sales_returns/.
func neighbouringFolder(scope, key string) (folder string, found bool) {
	rest, _, inFolder := strings.Cut(key[len(scope):], "/")
	return scope + rest + "/", inFolder && rest != "" && !strings.HasSuffix(scope, "/")
}

// checkInputSurvives refuses a truncate that would delete an object which the job reads, through whichever datasource.
func (s *sink) checkInputSurvives(ctx context.Context, input *source) error {
	if input == nil || input.datasource.Bucket != s.datasource.Bucket {
		return nil
	}
	folder := s.scope[:strings.LastIndexByte(s.scope, '/')+1]
	folderPath := strings.TrimSuffix(physicalPath(s.store.URL(folder)), "/") + "/"
	for object, err := range input.allObjects(ctx) {
		if err != nil {
			return err
		}
		address := input.store.URL(object.Key)
		name, below := strings.CutPrefix(physicalPath(address), folderPath)
		key := folder + name
		if !below || !strings.HasPrefix(key, s.scope) || (s.exactName && key != s.object) {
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

// isSameObject reports whether the object at key has the size and the time of another.
func isSameObject(ctx context.Context, in store.Store, key string, other store.Object) (bool, error) {
	object, err := in.Stat(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	// The times may differ by a second, because a listing is more precise than Stat's headers.
	return object.Size == other.Size && object.Modified.Sub(other.Modified).Abs().Seconds() <= 1, err
}
