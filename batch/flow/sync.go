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
	// ForTable returns the writer for one table, whose names fill the placeholders. If allRows are read and the
	// script names no write mode, they replace the old ones.
	ForTable(names *strings.Replacer, allRows bool) (SyncWriter, error)
	// Destination names the place that the writer fills. It is stored in the progress record.
	Destination() string
	// Home returns the store, and the folder in it, that is above the places of all tables.
	Home() (configs.Datasource, string)
	// Identity differs between writers whose output does. It is part of a stored name, so it must never change.
	Identity() string
	// Recover keeps an attempt whose outcome is unknown from doubling rows. It either removes what the attempt
	// wrote, or reports that all of it has landed.
	Recover(ctx context.Context, r *Run, home store.Store, last Attempt) (landed bool, err error)
}

// SyncStarter is a SyncWriter with work to do for all tables together, before the source is read.
type SyncStarter interface {
	// StartSync gets the writers of the tables that are left to copy. The first call of inspect takes the
	// database's snapshot. inspect returns a run whose Input is table i, or nil if that table is going to fail.
	StartSync(ctx context.Context, r *Run, tables []SyncWriter, inspect func(i int) (*Run, error)) error
}

// Attempt describes a table's copy that may have added rows. It is stored before any of them can land.
type Attempt struct {
	// Objects is the prefix of the keys of the attempt's files.
	Objects string `json:"objects,omitempty"`

	// The others are for a lake table. A copy of Rows rows, begun At a time, was about to make the commit with the ID
	// Commit, on top of the snapshot After. Some stored records have no Commit.
	Commit string    `json:"commit,omitempty"`
	Rows   int64     `json:"rows,omitempty"`
	At     time.Time `json:"at,omitzero"`
	After  string    `json:"after,omitempty"`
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
