package batch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"lakefeed/connectors/store"
)

const (
	syncRecordVersion = 1
	// No pipeline's name, and so no low mark's folder, starts with an underscore.
	syncRecordFolder = "_lakefeed/_sync/"
)

// syncRecord is the progress of a sync that has not yet finished every table.
type syncRecord struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	// Scheduled is the scheduled time of the run.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Tables go by their destination.
	Tables map[string]tableRecord `json:"tables"`

	store store.Store
	key   string
}

type tableRecord struct {
	Source   string  `json:"source"`
	Finished bool    `json:"finished"`
	Attempt  attempt `json:"attempt,omitzero"`
}

// recordName is the same for two runs that would put the same rows of a table in the same place. So a
// run goes on after a change of password, errorLimit or patterns, but not in the next day's window.
// All runs that were given no scheduled time share the name for the zero time.
// The name is stored, so the same job must always give the same one.
func (s *databaseSync) recordName(scheduled time.Time) string {
	wanted := s.reader.selection
	text := fmt.Sprintf("%s %q %q %q %q %s %s", s.reader.inputs[0].addresses[0].Config, wanted.Where, s.reader.windowColumns,
		wanted.Window.From, wanted.Window.To, scheduled.Format(time.DateTime), s.target.identity())
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x.json", sum[:8])
}

// loadRecord returns the progress of an unfinished run with the same scheduled time, or else a new record. A run that
// is given no time is scheduled now, so it resumes nothing: skipping the tables that an earlier one finished would
// leave them stale for as long as any other keeps failing.
func (s *databaseSync) loadRecord(ctx context.Context, j *Job) (*syncRecord, error) {
	datasource, folder := s.target.home()
	home, err := j.options.OpenStore(ctx, datasource)
	if err != nil {
		return nil, fmt.Errorf("the writer's store: %w", err)
	}
	timed := !j.options.Scheduled.IsZero()
	untimedKey := folder + syncRecordFolder + s.recordName(time.Time{})
	key := untimedKey
	if timed {
		key = folder + syncRecordFolder + s.recordName(j.scheduled)
	}
	stored, err := readSyncRecord(ctx, home, key)
	if timed && stored == nil && err == nil {
		// The time may be that of a run which was given none.
		stored, err = readSyncRecord(ctx, home, untimedKey)
		if stored != nil && !stored.Scheduled.Equal(j.scheduled) {
			stored = nil
		}
	}
	if err != nil && (!j.options.Restart || !errors.Is(err, errUnusableRecord)) {
		return nil, err
	}
	if stored != nil && timed && !j.options.Restart {
		return stored, nil
	}

	fresh := &syncRecord{
		Version: syncRecordVersion, Started: time.Now().UTC().Truncate(time.Second), Scheduled: j.scheduled,
		Tables: map[string]tableRecord{}, store: home, key: key,
	}
	if stored == nil {
		return fresh, nil
	}
	// What a killed run left must still be removed.
	fresh.key = stored.key
	for place, table := range stored.Tables {
		if table.Attempt.Objects != "" {
			fresh.Tables[place] = table
		}
	}
	return fresh, nil
}

var errUnusableRecord = errors.New("damaged, or from a newer lakefeed")

// readSyncRecord returns nil if there is none.
func readSyncRecord(ctx context.Context, home store.Store, key string) (*syncRecord, error) {
	text, err := home.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the job's progress: %w", err)
	}
	record := &syncRecord{store: home, key: key}
	if json.Unmarshal(text, record) != nil || record.Version != syncRecordVersion || record.Tables == nil {
		return nil, fmt.Errorf("the job's progress in %s is %w (this one reads version %d); "+
			"--restart copies every table again",
			home.URL(key), errUnusableRecord, syncRecordVersion)
	}
	return record, nil
}

// set outlasts an interrupt, so that a table that has landed is known to have.
func (r *syncRecord) set(ctx context.Context, place string, table tableRecord) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	r.Tables[place] = table
	text, err := json.Marshal(r)
	if err == nil {
		err = r.store.Put(ctx, r.key, text)
	}
	if err != nil {
		return fmt.Errorf("keeping the job's progress in %s: %w", r.store.URL(r.key), err)
	}
	return nil
}

func (r *syncRecord) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := r.store.Delete(ctx, r.key); err != nil {
		return fmt.Errorf("every table is copied, but the job's progress remains in %s; run the job again to remove it: %w", r.store.URL(r.key), err)
	}
	return nil
}
