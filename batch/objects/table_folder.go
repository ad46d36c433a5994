package objects

import (
	"context"

	"lakefeed/connectors/store"
)

// TableMarkedBy returns the folder of the table whose metadata this key is.
func TableMarkedBy(key string) (folder string, found bool) {
	marked := tableMarkedBy(key)
	return marked.folder, marked.kind != ""
}

// TableAbove returns the folder of a table inside which all keys with this prefix lie.
func TableAbove(ctx context.Context, in store.Store, prefix string) (folder string, found bool, err error) {
	finder := tableFinder{store: in, probed: map[string]table{}}
	// The added letter makes a prefix that is a folder its own parent.
	for folder = parentOf(prefix + "x"); ; folder = parentOf(folder) {
		probed, err := finder.probe(ctx, folder)
		if err != nil || probed.kind != "" || folder == "" {
			return folder, probed.kind != "", err
		}
	}
}
