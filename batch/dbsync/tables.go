package dbsync

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/connectors/database"
)

const maxTables = 10_000

// table is one of the sync's tables. Its summary holds its state.
type table struct {
	TableSummary
	selection database.Selection
	writer    flow.SyncWriter
	// selectErr says why the reader's parameters do not fit the table. It fails this table, and no other.
	selectErr error
}

// findTables chooses and inspects the tables, and gives each its destination. It reports all unusable destinations.
func (s *Sync) findTables(ctx context.Context, r *flow.Run, conn *database.Conn) ([]*table, error) {
	all, err := conn.Tables(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(t *database.Table) bool { return !t.Stored })
	chosen, err := s.choice.filter(&r.Notes, conn.Config(), all)
	if err != nil {
		return nil, err
	}
	dialect, err := conn.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	var tables []*table
	var faults []error
	byDestination := map[string]*table{}
	for _, source := range chosen {
		if err := conn.Inspect(ctx, source); err != nil {
			return nil, err
		}
		t, err := s.newTable(r, conn.Config(), source, dialect)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w; give it another name in tables.rename", source, err))
			continue
		}
		// Catalogs and some file systems do not tell letter cases apart.
		destination := strings.ToLower(t.Destination)
		if other := byDestination[destination]; other != nil {
			faults = append(faults, fmt.Errorf("%s and %s would both go to %s: "+
				"put {schema} into the destination, or give one another name in tables.rename",
				other.Table, t.Table, t.Destination))
		}
		byDestination[destination] = t
		tables = append(tables, t)
	}
	return tables, errors.Join(faults...)
}

// newTable returns a pending table. It fails if the table's name gives no valid destination.
func (s *Sync) newTable(
	r *flow.Run, db database.Config, source *database.Table, dialect database.Dialect,
) (*table, error) {
	selection, selectErr := s.reader.Select(source, dialect)
	selection.OwnRows = true
	if len(source.Key) > 0 {
		selection.SplitBy = source.Key[0]
	}
	names := strings.NewReplacer(
		"{database}", strings.ReplaceAll(safeName(db.Database), ".", "_"),
		"{schema}", strings.ReplaceAll(safeName(source.Schema), ".", "_"),
		"{table}", s.choice.nameOf(&r.Notes, db, source),
	)
	allRows := selection.Where == "" && selection.Window.Column == ""
	writer, err := s.template.ForTable(names, allRows)
	if err != nil {
		return nil, err
	}
	summary := TableSummary{Table: source.String(), Destination: writer.Destination(), State: TablePending}
	return &table{TableSummary: summary, selection: selection, writer: writer, selectErr: selectErr}, nil
}

// tableChoice is the reader's parameter "tables".
type tableChoice struct {
	// include and exclude are names, in which * and ? are wildcards. An empty include means all tables.
	include, exclude []string
	// rename gives the value of {table} for a table's exact name.
	rename map[string]string
}

func readTableChoice(v script.Value) tableChoice {
	if !v.IsObject() {
		return tableChoice{include: v.Texts()}
	}
	c := tableChoice{include: v.Get("include").Texts(), exclude: v.Get("exclude").Texts(), rename: map[string]string{}}
	renames := v.Get("rename")
	for _, name := range renames.Names() {
		c.rename[name] = renames.Get(name).Required("the table's new name").Text()
	}
	return c
}

// qualifiedNames returns the names by which a script can refer to a table, from the fully qualified to the bare one.
func qualifiedNames(db database.Config, t *database.Table) []string {
	return []string{db.Database + "." + t.String(), t.String(), db.Database + "." + t.Name, t.Name}
}

// matcher returns a function that reports whether a table matches a pattern, in any letter case.
func matcher(db database.Config, pattern string) func(*database.Table) bool {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted)
	matches := regexp.MustCompile("(?is)^" + expression + "$").MatchString
	return func(t *database.Table) bool {
		// Without a dot, a pattern is for the bare name. Otherwise shop* would match every table of the database shop.
		if !strings.Contains(pattern, ".") {
			return matches(t.Name)
		}
		return slices.ContainsFunc(qualifiedNames(db, t), matches)
	}
}

// filter returns the chosen tables in order, and overwrites all's elements. A name without wildcards that matches
// nothing is an error.
func (c tableChoice) filter(notes *flow.Notes, db database.Config, all []*database.Table) ([]*database.Table, error) {
	included := map[*database.Table]bool{}
	for _, pattern := range c.include {
		matches := matcher(db, pattern)
		found := false
		for _, t := range all {
			if matches(t) {
				included[t] = true
				found = true
			}
		}
		if !found && !strings.ContainsAny(pattern, "*?") {
			return nil, fmt.Errorf("%s has no table %q that %q may see; views and partitions do not count",
				db, pattern, db.Username)
		}
		if !found {
			notes.Addf("no table matches %q", pattern)
		}
	}
	for name := range c.rename {
		hasName := func(t *database.Table) bool { return slices.Contains(qualifiedNames(db, t), name) }
		if !slices.ContainsFunc(all, hasName) {
			return nil, fmt.Errorf("tables.rename names %q, and %s has no table of exactly that name", name, db)
		}
	}
	chosen := slices.DeleteFunc(all, func(t *database.Table) bool { return len(c.include) > 0 && !included[t] })
	for _, pattern := range c.exclude {
		chosen = slices.DeleteFunc(chosen, matcher(db, pattern))
	}
	if len(chosen) == 0 || len(chosen) > maxTables {
		return nil, fmt.Errorf("tables chooses %d of the tables that %q may see in %s, and a job takes from 1 to %d",
			len(chosen), db.Username, db, maxTables)
	}
	return chosen, nil
}

// nameOf returns the value of {table}.
func (c tableChoice) nameOf(notes *flow.Notes, db database.Config, t *database.Table) string {
	for _, spelling := range qualifiedNames(db, t) {
		if name, renamed := c.rename[spelling]; renamed {
			return safeName(name)
		}
	}
	name := safeName(t.Name)
	if name != t.Name {
		notes.Addf("%q cannot name a folder, so it is written as %q; tables.rename can choose another name",
			t.Name, name)
	}
	return name
}

// safeName replaces the characters that would lead out of a folder, hide it, or be read as part of a URL.
func safeName(name string) string {
	if rest, hidden := strings.CutPrefix(name, "."); hidden {
		name = "_" + rest
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:?#%*`, r) {
			return '_'
		}
		return r
	}, name)
}
