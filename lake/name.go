package lake

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// DefaultDatabase holds the tables that name no database.
const DefaultDatabase = "default"

// maxNameBytes leaves room for a format's suffix in a 255-byte folder name.
const maxNameBytes = 250

// Name names a table. Both parts are safe as one segment of a path.
type Name struct{ Database, Table string }

func (n Name) String() string { return n.Database + "." + n.Table }

// ParseName reads database.table, or a bare table of the default database.
// Dots after the first belong to the table.
func ParseName(text string) (Name, error) {
	database, table, found := strings.Cut(text, ".")
	if !found {
		database, table = DefaultDatabase, text
	}
	return NewName(database, table)
}

// NewName refuses parts that would leave their folder, or that other engines
// would read as URL syntax.
func NewName(database, table string) (Name, error) {
	name := Name{database, table}
	if strings.Contains(database, ".") {
		return Name{}, fmt.Errorf("the database name %q contains a dot", database)
	}
	for _, part := range []string{database, table} {
		switch {
		case part == "" || part[0] == '.' || len(part) > maxNameBytes:
			return Name{}, fmt.Errorf(
				"%q is no table name: each part needs 1 to %d bytes and must not start with a dot", name, maxNameBytes)
		case strings.ContainsAny(part, `/\:?#%*`) || strings.ContainsFunc(part, unicode.IsControl):
			return Name{}, fmt.Errorf(
				`%q is no table name: it must not contain / \ : ? # %% * or control characters`, name)
		}
	}
	return name, nil
}

// Compare orders names by database, and then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Database, other.Database), cmp.Compare(n.Table, other.Table))
}
