package files

import (
	"context"
	"fmt"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/configs"
	"lakefeed/connectors/store"
)

// CheckTemplate implements flow.SyncWriter.
func (w *writer) CheckTemplate(p script.Value) {
	const example = "shop/{table}/part"
	at := p.Get("object")
	if !p.Get("path").Blank() {
		at = p.Get("path")
	}
	flow.CheckPlaceholders(at, w.object, example)
	// Under truncate, the prefix of the table "order" would cover the table "orders".
	if _, after, found := strings.Cut(w.object, "{table}"); found && !w.exactName && !strings.Contains(after, "/") {
		at.Fail("each table needs a folder of its own, as in %q", example)
	}
	columnlist.RefuseInDatabaseSync(p, "column", "parquetSchema", "header")
	w.modeByDefault = p.Get("writeMode").Blank()
}

// ForTable implements flow.SyncWriter.
func (w *writer) ForTable(names *strings.Replacer, allRows bool) (flow.SyncWriter, error) {
	own := *w
	own.object = names.Replace(w.object)
	own.scope = names.Replace(w.scope)
	if w.modeByDefault && allRows {
		own.mode = truncateMode
	}
	return &own, nil
}

// Destination implements flow.SyncWriter.
func (w *writer) Destination() string { return w.object }

// Home implements flow.SyncWriter. It returns the folder for a sync's progress record: the deepest one
// without a placeholder.
func (w *writer) Home() (configs.Datasource, string) {
	fixed, _, _ := strings.Cut(w.object, "{")
	return w.datasource, fixed[:strings.LastIndexByte(fixed, '/')+1]
}

// Identity implements flow.SyncWriter.
func (w *writer) Identity() string { return fmt.Sprintf("%q %q %s", w.object, w.suffix, w.mode) }

// saveAttempt stores the prefix of the run's objects in a sync's progress record, for Recover. Truncate needs no
// attempt, because its rerun removes those objects anyway.
func (s *sink) saveAttempt(r *flow.Run) error {
	switch {
	case r.SaveAttempt == nil || s.mode == truncateMode:
		return nil
	case s.exactName:
		return r.SaveAttempt(flow.Attempt{KeyPrefix: s.object})
	default:
		return r.SaveAttempt(flow.Attempt{KeyPrefix: s.namePrefix() + s.id})
	}
}

// Recover implements flow.SyncWriter. It deletes the attempt's objects, because they may hold only part of the table.
// With exactName it deletes nothing, and reports whether the object exists.
func (w *writer) Recover(ctx context.Context, _ *flow.Run, home store.Store, last flow.Attempt) (bool, error) {
	if !strings.HasPrefix(last.KeyPrefix, w.object) {
		return false, nil
	}
	for object, err := range home.List(ctx, last.KeyPrefix) {
		if err != nil {
			return false, err
		}
		// An object with the exact name appears only when it is whole.
		if w.exactName {
			return object.Key == w.object, nil
		}
		if err := home.Delete(ctx, object.Key); err != nil {
			return false, err
		}
	}
	return false, nil
}
