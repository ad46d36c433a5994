package batch

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"lakefeed/batch/script"
	"lakefeed/connectors/database"
)

const maxSyncedTables = 10_000

// databaseSync copies many tables of one database, each to a place of its own.
type databaseSync struct {
	reader           *databaseReader
	include, exclude []string
	// rename gives {table} for a table's exact name.
	rename map[string]string
	target syncTarget
}

func newDatabaseSync(reader *databaseReader, p script.Value) *databaseSync {
	s, tables := &databaseSync{reader: reader, rename: map[string]string{}}, p.Get("tables")
	if tables.IsObject() {
		s.include, s.exclude = tables.Get("include").Texts(), tables.Get("exclude").Texts()
		renames := tables.Get("rename")
		for _, name := range renames.Names() {
			s.rename[name] = renames.Get(name).Required("the table's new name").Text()
		}
	} else {
		s.include = tables.Texts()
	}
	if len(reader.selection.Columns) > 0 {
		p.Get("column").Fail("with tables, each table is copied with all its columns")
	}
	if reader.selection.SplitBy != "" {
		p.Get("splitPk").Fail("with tables, each table is split by its primary key if speed.concurrent is above 1")
	}
	return s
}

// adopt checks that the writer can serve every table.
func (s *databaseSync) adopt(step script.Step, w writer) {
	var ok bool
	if s.target, ok = w.(syncTarget); !ok {
		step.At.Fail("the reader's tables need a writer of objects or of lake tables")
		return
	}
	s.target.checkTemplate(step.Parameter)
}

// syncedTable is a table with its way through the job.
type syncedTable struct {
	database.Selection
	writer syncTarget
	// fault fails this table, and no other.
	fault error
}

// choose finds and inspects the tables, and gives each its destination. It reports all unusable destinations.
func (s *databaseSync) choose(ctx context.Context, r *run, conn *database.Conn) (chosen []syncedTable, err error) {
	tables, err := conn.Tables(ctx)
	if err != nil {
		return nil, err
	}
	at := conn.Config()
	tables = slices.DeleteFunc(tables, func(t *database.Table) bool { return !t.Stored })
	if tables, err = s.filter(r, at, tables); err != nil {
		return nil, err
	}
	dialect, err := conn.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	var faults []error
	taken := map[string]*database.Table{}
	for _, t := range tables {
		if err := conn.Inspect(ctx, t); err != nil {
			return nil, err
		}
		wanted, fault := s.reader.selectionOf(t, dialect)
		if wanted.OwnRows = true; len(t.Key) > 0 {
			wanted.SplitBy = t.Key[0]
		}
		name := s.nameOf(r, at, t)
		w, err := s.target.forTable(strings.NewReplacer(
			"{database}", strings.ReplaceAll(safeName(at.Database), ".", "_"), "{schema}", strings.ReplaceAll(safeName(t.Schema), ".", "_"), "{table}", name,
		), wanted.Where == "" && wanted.Window.Column == "")
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w; give it another name in tables.rename", t, err))
			continue
		}
		// Catalogs and some file systems do not tell letter cases apart.
		place := strings.ToLower(w.destination())
		if other := taken[place]; other != nil {
			faults = append(faults, fmt.Errorf("%s and %s would both go to %s: put {schema} into the destination, or give one another name in tables.rename", other, t, w.destination()))
		}
		taken[place], chosen = t, append(chosen, syncedTable{wanted, w, fault})
	}
	return chosen, errors.Join(faults...)
}

// spellings are those that a pipeline's patterns match too, and the bare name. The fullest comes first.
func spellings(at database.Config, t *database.Table) []string {
	return []string{at.Database + "." + t.String(), t.String(), at.Database + "." + t.Name, t.Name}
}

func (s *databaseSync) filter(r *run, at database.Config, all []*database.Table) ([]*database.Table, error) {
	matching := func(pattern string) func(*database.Table) bool {
		wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
		match := regexp.MustCompile("(?is)^" + wildcards + "$").MatchString
		return func(t *database.Table) bool {
			// Otherwise shop* would match every table of the database shop.
			if !strings.Contains(pattern, ".") {
				return match(t.Name)
			}
			return slices.ContainsFunc(spellings(at, t), match)
		}
	}
	var included []func(*database.Table) bool
	for _, pattern := range s.include {
		if included = append(included, matching(pattern)); slices.ContainsFunc(all, included[len(included)-1]) {
			continue
		}
		if !strings.ContainsAny(pattern, "*?") {
			return nil, fmt.Errorf("%s has no table %q that %q may see; views and partitions do not count", at, pattern, at.Username)
		}
		r.notes = append(r.notes, fmt.Sprintf("no table matches %q", pattern))
	}
	for name := range s.rename {
		if !slices.ContainsFunc(all, func(t *database.Table) bool { return slices.Contains(spellings(at, t), name) }) {
			return nil, fmt.Errorf("tables.rename names %q, and %s has no table of exactly that name", name, at)
		}
	}
	chosen := slices.DeleteFunc(all, func(t *database.Table) bool {
		return len(included) > 0 && !slices.ContainsFunc(included, func(matches func(*database.Table) bool) bool { return matches(t) })
	})
	for _, pattern := range s.exclude {
		chosen = slices.DeleteFunc(chosen, matching(pattern))
	}
	if len(chosen) == 0 || len(chosen) > maxSyncedTables {
		return nil, fmt.Errorf("tables chooses %d of the tables that %q may see in %s, and a job takes from 1 to %d", len(chosen), at.Username, at, maxSyncedTables)
	}
	return chosen, nil
}

func (s *databaseSync) nameOf(r *run, at database.Config, t *database.Table) string {
	for _, spelling := range spellings(at, t) {
		if name, renamed := s.rename[spelling]; renamed {
			return safeName(name)
		}
	}
	name := safeName(t.Name)
	if name != t.Name {
		r.notes = append(r.notes, fmt.Sprintf("%q cannot name a folder, so it is written as %q; tables.rename can choose another name", t.Name, name))
	}
	return name
}

// safeName replaces what would leave a folder, hide it, or be read as part of a URL.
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
