package flow

import (
	"context"
	"strings"
	"time"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
)

// SyncFolder holds the progress records of whole-database syncs, below a SyncWriter's Home.
// No pipeline's name starts with an underscore, so no pipeline's folder can have this name.
const SyncFolder = "_lakefeed/_sync/"

// SyncWriter is a writer that can serve a whole-database sync. Its destination is then a template, with the
// placeholders {database}, {schema} and {table}.
type SyncWriter interface {
	Writer
	// CheckTemplate records a fault for each of the step's parameters that cannot serve many tables.
	CheckTemplate(parameters script.Value)
	// ForTable returns the writer for one table. names fills the placeholders. allRows says that the whole table is
	// read; if the script names no write mode, the writer then replaces the old rows.
	ForTable(names *strings.Replacer, allRows bool) (SyncWriter, error)
	// Destination names the place that the writer fills. It is stored in the progress record.
	Destination() string
	// Home returns the store, and the folder in it, that is above the places of all tables.
	Home() (configs.Datasource, string)
	// Identity describes the writer's output. It is hashed into the progress record's key, so its format must never
	// change.
	Identity() string
	// Recover keeps an attempt whose outcome is unknown from doubling rows. It either removes what the attempt wrote,
	// or reports that all of its rows have landed (become visible). home is the open store of Home.
	Recover(ctx context.Context, r *Run, home store.Store, last Attempt) (landed bool, err error)
}

// SyncStarter is a SyncWriter with work to do for all tables together, before the source is read.
type SyncStarter interface {
	// StartSync gets the writers of the tables that are left to copy. inspect returns a run whose Input is table i, or
	// nil if that table cannot be read. The first call of inspect takes the database's snapshot.
	StartSync(ctx context.Context, r *Run, tables []SyncWriter, inspect func(i int) (*Run, error)) error
}

// Attempt describes a table's copy that may have added rows. It is stored before any of them can land.
type Attempt struct {
	// KeyPrefix starts the keys of the attempt's files. Only a writer of files sets it.
	KeyPrefix string `json:"objects,omitempty"`

	// The other fields are for a lake table. Commit is the ID of the commit that was about to add Rows rows on top of
	// ParentSnapshot. StartedAt is when the copy began. Older records have no Commit.
	Commit         string    `json:"commit,omitempty"`
	Rows           int64     `json:"rows,omitempty"`
	StartedAt      time.Time `json:"at,omitzero"`
	ParentSnapshot string    `json:"after,omitempty"`
}

// CheckPlaceholders records a fault unless a template gives each table a place of its own.
func CheckPlaceholders(at script.Value, template, example string) {
	rest := strings.NewReplacer("{database}", "", "{schema}", "", "{table}", "").Replace(template)
	if strings.ContainsAny(rest, "{}") {
		at.Fail("%q has an unknown placeholder; use {database}, {schema} or {table}", template)
	} else if !strings.Contains(template, "{table}") {
		at.Fail("each of the reader's tables needs a place of its own, as in %q", example)
	}
}
