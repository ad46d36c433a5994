package catalogs

import (
	"fmt"
	"strings"
	"sync"

	"lakefeed/lake"
)

// appendName leaves out a table whose name lakefeed cannot take.
func appendName(names []lake.Name, database, table string) []lake.Name {
	if name, err := lake.NewName(database, table); err == nil {
		return append(names, name)
	}
	return names
}

// caseFolder lowers the case of names, for Glue and Hive.
type caseFolder struct {
	// firstSpelling maps each lower-case name to the lake.Name by which it was first asked for.
	firstSpelling sync.Map
}

// fold refuses a second spelling of a name, whose rows would be skipped as already committed under the first.
func (f *caseFolder) fold(name lake.Name) (lake.Name, error) {
	folded := lake.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	first, _ := f.firstSpelling.LoadOrStore(folded, name)
	if first != name {
		return folded, fmt.Errorf("the catalog ignores letter case, so %s and %s would be one table; "+
			"rename one under tables.rename", first, name)
	}
	return folded, nil
}
