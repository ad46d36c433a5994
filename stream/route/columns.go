package route

// This file finds the names in the configuration's columns section that match no column, such as misspelt ones.

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// ColumnNames returns the names that any table's rules expect some record to have.
func (r *Routes) ColumnNames() []string {
	var names []string
	for _, rules := range r.AllRules() {
		names = append(names, rules.Options.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SeenColumns holds the configured names that a record or a table was seen to have.
type SeenColumns map[string]bool

// TableInUse is a table that has had records. Its schema may be nil.
type TableInUse struct {
	Rules  *Rules
	Schema *rows.Schema
}

// Add enters names as seen.
func (s SeenColumns) Add(names []string) {
	for _, name := range names {
		s[name] = true
	}
}

// Check returns an error for the names in the tables' rules that no record or table has had. Those then count as
// seen, so that each is reported once.
func (s SeenColumns) Check(tables []TableInUse) error {
	var names []string
	for _, table := range tables {
		for _, name := range table.Rules.Options.Names() {
			if !s[name] && table.Schema != nil && events.HasPath(table.Schema.Fields, name) {
				s[name] = true
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return s[name] })
	if len(names) == 0 {
		return nil
	}
	s.Add(names)
	return fmt.Errorf("no record has %s, which columns.drop, keep or types names; correct the spelling, "+
		"and write a nested field's whole path, as in user.email", strings.Join(names, ", "))
}
