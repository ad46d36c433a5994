package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Table is a table or a view.
type Table struct {
	// Schema is the database's name in MySQL.
	Schema, Name string
	// Stored is false for views, and for partitions, whose rows are read through their parent.
	Stored bool
	// Rows is the server's estimate of the number of rows.
	Rows int64
	// Caveat says why the rows read may not be the whole table at the snapshot's moment.
	Caveat string
	// Columns and Key, the primary key, are set by Inspect.
	Columns []TableColumn
	Key     []string

	// inSearchPath says that the table's name needs no schema before it.
	inSearchPath bool
	// outsideSnapshots says that a transaction does not isolate the table from writers. Only a single statement
	// then sees one state of it.
	outsideSnapshots bool

	// The rest is set only for PostgreSQL.
	oid string
	// lockable says that this user may lock the table.
	lockable bool
	// hasChildren says that other tables inherit from it.
	hasChildren bool
}

// TableColumn is what the catalog says of a column.
type TableColumn struct {
	Name     string
	nullable bool
	// declaredType and precision are set only for MySQL, whose results tell neither a point from another
	// geometry nor the length of a bit string.
	declaredType string
	precision    int
}

func (t *Table) String() string { return t.Schema + "." + t.Name }

// qualified returns a table's name for use in SQL.
func qualified(s session, t *Table) string { return s.quote(t.Schema) + "." + s.quote(t.Name) }

// Tables lists the database's own tables and views.
func (c *Conn) Tables(ctx context.Context) ([]*Table, error) {
	tables, err := c.listTables(ctx, false)
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", c.config, err)
	}
	return tables, nil
}

// Find returns the tables with these names, inspected. A name may have a schema and quotes.
func (c *Conn) Find(ctx context.Context, names []string) (found []*Table, err error) {
	anyHasSchema := slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, ".") })
	all, err := c.listTables(ctx, anyHasSchema)
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", c.config, err)
	}
	for _, name := range names {
		matches := matchName(all, name, c.namesOf)
		switch {
		case len(matches) == 0:
			return nil, fmt.Errorf("%s has no table %q that %q may see; write one of another schema as schema.table",
				c.config, name, c.config.Username)
		case len(matches) > 1:
			return nil, fmt.Errorf("%q may be %s or %s: write it as one of these",
				name, qualified(c, matches[0]), qualified(c, matches[1]))
		case slices.Contains(found, matches[0]):
			return nil, fmt.Errorf("the table %s is named twice", matches[0])
		}
		if err := c.Inspect(ctx, matches[0]); err != nil {
			return nil, err
		}
		found = append(found, matches[0])
	}
	return found, nil
}

// namesOf returns every way to write a table's name, with and without its schema and quotes.
func (c *Conn) namesOf(t *Table) []string {
	var names []string
	for _, table := range []string{t.Name, c.quote(t.Name)} {
		names = append(names, t.Schema+"."+table, c.quote(t.Schema)+"."+table)
		if t.inSearchPath {
			names = append(names, table)
		}
	}
	return names
}

// Inspect reads a table's columns and key.
func (c *Conn) Inspect(ctx context.Context, t *Table) error {
	t.Columns, t.Key = nil, nil
	if err := c.inspect(ctx, t); err != nil {
		return fmt.Errorf("reading the columns of %s: %w", t, err)
	}
	return nil
}

// matchName returns the items that have exactly this name, or else those that have it in another letter case.
func matchName[T any](items []T, name string, namesOf func(T) []string) []T {
	var exact, ignoringCase []T
	for _, item := range items {
		names := namesOf(item)
		if slices.Contains(names, name) {
			exact = append(exact, item)
		} else if slices.ContainsFunc(names, func(s string) bool { return strings.EqualFold(s, name) }) {
			ignoringCase = append(ignoringCase, item)
		}
	}
	if exact != nil {
		return exact
	}
	return ignoringCase
}

// Column finds a column by its name, which may be in double quotes or backticks.
func (t *Table) Column(name string) (TableColumn, bool) {
	matches := matchName(t.Columns, name, func(c TableColumn) []string {
		return []string{c.Name, enclose(c.Name, `"`), enclose(c.Name, "`")}
	})
	if len(matches) != 1 {
		return TableColumn{}, false
	}
	return matches[0], true
}

// enclose puts text in quotes, and doubles any such quote inside it.
func enclose(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
