package lake

import (
	"context"
	"path"
	"slices"
	"strings"

	"lakefeed/connectors/store"
)

// ListTables returns the tables of a warehouse in name order. It looks at each folder <database><suffix>/<table>,
// and asks holdsTable whether that holds a table of the caller's format.
func ListTables(
	ctx context.Context, in store.Store, suffix string, holdsTable func(Name) (bool, error),
) ([]Name, error) {
	databases, err := subfolders(ctx, in, "")
	if err != nil {
		return nil, err
	}
	var names []Name
	for _, folder := range databases {
		database, isDatabase := strings.CutSuffix(folder, suffix)
		if !isDatabase {
			continue
		}
		tables, err := subfolders(ctx, in, folder+"/")
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			name := Name{Database: database, Table: table}
			isTable, err := holdsTable(name)
			if err != nil {
				return nil, err
			}
			if isTable {
				names = append(names, name)
			}
		}
	}
	slices.SortFunc(names, Name.Compare)
	return names, nil
}

func subfolders(ctx context.Context, in store.Store, prefix string) ([]string, error) {
	var names []string
	for object, err := range in.ListShallow(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if folder, file := path.Split(object.Key); file == "" && folder != prefix {
			names = append(names, path.Base(folder))
		}
	}
	return names, nil
}
