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
	// Stored is false for views, and for partitions, whose rows their parent gives.
	Stored bool
	// Rows is the server's estimate.
	Rows int64
	// Caveat says why the rows read may not be the whole table at the snapshot's moment.
	Caveat string
	// Columns and Key, the primary key, are set by Inspect.
	Columns []TableColumn
	Key     []string

	// visible tables need no schema before their name.
	visible bool
	// outsideSnapshots tables change under a transaction, so only one statement sees one state of them.
	outsideSnapshots bool
	// lockable and inherited are PostgreSQL's: the login may lock it, and other tables inherit from it.
	lockable, inherited bool
	oid                 string
}

// TableColumn is what the catalog says of a column.
type TableColumn struct {
	Name     string
	nullable bool
	// declared and size are MySQL's type and precision, of which a result tells too little.
	declared string
	size     int
}

func (t *Table) String() string { return t.Schema + "." + t.Name }

func qualified(s session, t *Table) string { return s.quote(t.Schema) + "." + s.quote(t.Name) }

// Tables lists the database's own tables and views.
func (c *Conn) Tables(ctx context.Context) ([]*Table, error) {
	tables, err := c.tables(ctx, false)
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", c.config, err)
	}
	return tables, nil
}

// Find returns the inspected tables of these names, which may have a schema and quotes.
func (c *Conn) Find(ctx context.Context, names []string) (found []*Table, err error) {
	all, err := c.tables(ctx, strings.Contains(strings.Join(names, ""), "."))
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", c.config, err)
	}
	for _, name := range names {
		matches := named(all, name, func(t *Table) (spellings []string) {
			for _, table := range []string{t.Name, c.quote(t.Name)} {
				if spellings = append(spellings, t.Schema+"."+table, c.quote(t.Schema)+"."+table); t.visible {
					spellings = append(spellings, table)
				}
			}
			return spellings
		})
		switch {
		case len(matches) == 0:
			return nil, fmt.Errorf("%s has no table %q that %q may see; write one of another schema as schema.table", c.config, name, c.config.Username)
		case len(matches) > 1:
			return nil, fmt.Errorf("%q may be %s or %s: write it as one of these", name, qualified(c, matches[0]), qualified(c, matches[1]))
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

// Inspect reads a table's columns and key.
func (c *Conn) Inspect(ctx context.Context, t *Table) error {
	t.Columns, t.Key = nil, nil
	if err := c.inspect(ctx, t); err != nil {
		return fmt.Errorf("reading the columns of %s: %w", t, err)
	}
	return nil
}

// named returns the items with exactly this spelling, or else those that have it in another letter case.
func named[T any](items []T, name string, spellings func(T) []string) []T {
	var exact, folded []T
	for _, item := range items {
		if all := spellings(item); slices.Contains(all, name) {
			exact = append(exact, item)
		} else if slices.ContainsFunc(all, func(s string) bool { return strings.EqualFold(s, name) }) {
			folded = append(folded, item)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

// Column finds a column by its name, which may be in double quotes or backticks.
func (t *Table) Column(name string) (TableColumn, bool) {
	matches := named(t.Columns, name, func(c TableColumn) []string { return []string{c.Name, enclose(c.Name, `"`), enclose(c.Name, "`")} })
	if len(matches) != 1 {
		return TableColumn{}, false
	}
	return matches[0], true
}

func enclose(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
