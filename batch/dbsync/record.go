package dbsync

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/connectors/store"
)

const recordVersion = 1

// record is the progress of a sync that has not yet finished every table. It is stored as JSON in flow.SyncFolder.
type record struct {
	Version int       `json:"version"`
	Started time.Time `json:"started"`
	// Scheduled is the scheduled time of the run.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Tables is keyed by destination.
	Tables map[string]tableRecord `json:"tables"`

	store store.Store
	key   string
}

// tableRecord is the progress of one table. It has either Finished or an Attempt.
type tableRecord struct {
	Source   string       `json:"source"`
	Finished bool         `json:"finished"`
	Attempt  flow.Attempt `json:"attempt,omitzero"`
}

// recordKey returns the object key of the progress record. Two runs share a key if they would put the same rows in the
// same place. So a run resumes after a change of password, errorLimit or patterns, but not in the next day's window.
// Runs that were given no scheduled time use the zero time. Later releases must compute the same key.
func (s *Sync) recordKey(scheduled time.Time) string {
	identity := fmt.Sprintf("%s %s %s", s.reader.Identity(), scheduled.Format(time.DateTime), s.template.Identity())
	sum := sha256.Sum256([]byte(identity))
	_, folder := s.template.Home()
	return fmt.Sprintf("%s%s%x.json", folder, flow.SyncFolder, sum[:8])
}

// loadRecord returns the progress of an unfinished run with the same scheduled time, or else a new record. A run that
// is given no time resumes nothing. Otherwise one table that keeps failing would leave all the finished tables stale.
func (s *Sync) loadRecord(ctx context.Context, setup *flow.Setup) (*record, error) {
	homeStore, _ := s.template.Home()
	home, err := setup.OpenStore(ctx, homeStore)
	if err != nil {
		return nil, fmt.Errorf("the writer's store: %w", err)
	}
	key := s.recordKey(time.Time{})
	if s.options.HasScheduledTime {
		key = s.recordKey(setup.Scheduled)
	}
	stored, err := readRecord(ctx, home, key)
	if s.options.HasScheduledTime && stored == nil && err == nil {
		stored, err = s.readUntimedRecord(ctx, home, setup.Scheduled)
	}
	if s.options.Restart && errors.Is(err, errUnusableRecord) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	if stored != nil && s.options.HasScheduledTime && !s.options.Restart {
		return stored, nil
	}

	fresh := &record{
		Version:   recordVersion,
		Started:   time.Now().UTC().Truncate(time.Second),
		Scheduled: setup.Scheduled,
		Tables:    map[string]tableRecord{},
		store:     home,
		key:       key,
	}
	if stored != nil {
		fresh.supersede(stored)
	}
	return fresh, nil
}

// readUntimedRecord returns the record of a run that was given no scheduled time, if the time that it took by default
// equals scheduled. A failed run prints that time, so that the user can resume it with --scheduled.
func (s *Sync) readUntimedRecord(ctx context.Context, home store.Store, scheduled time.Time) (*record, error) {
	stored, err := readRecord(ctx, home, s.recordKey(time.Time{}))
	if stored == nil || !stored.Scheduled.Equal(scheduled) {
		return nil, err
	}
	return stored, nil
}

// supersede makes r take over old's key. Of old's progress it keeps only the attempts that may have left files, because
// those files must still be removed.
func (r *record) supersede(old *record) {
	r.key = old.key
	for destination, progress := range old.Tables {
		if progress.Attempt.KeyPrefix != "" {
			r.Tables[destination] = progress
		}
	}
}

var errUnusableRecord = errors.New("damaged, or from a newer lakefeed")

// readRecord returns the record at key, or nil if there is none.
func readRecord(ctx context.Context, home store.Store, key string) (*record, error) {
	content, err := home.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the job's progress: %w", err)
	}
	r := &record{store: home, key: key}
	if err := json.Unmarshal(content, r); err != nil || r.Version != recordVersion || r.Tables == nil {
		return nil, fmt.Errorf("the job's progress in %s is %w (this one reads version %d); "+
			"--restart copies every table again", home.URL(key), errUnusableRecord, recordVersion)
	}
	return r, nil
}

// set stores a table's progress. It ignores an interrupt, so that a table that has landed is recorded.
func (r *record) set(ctx context.Context, destination string, progress tableRecord) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flow.CleanupTimeout)
	defer cancel()
	r.Tables[destination] = progress
	content, err := json.Marshal(r)
	if err == nil {
		err = r.store.Put(ctx, r.key, content)
	}
	if err != nil {
		return fmt.Errorf("keeping the job's progress in %s: %w", r.store.URL(r.key), err)
	}
	return nil
}

func (r *record) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flow.CleanupTimeout)
	defer cancel()
	if err := r.store.Delete(ctx, r.key); err != nil {
		return fmt.Errorf("every table is copied, but the job's progress remains in %s; "+
			"run the job again to remove it: %w", r.store.URL(r.key), err)
	}
	return nil
}
