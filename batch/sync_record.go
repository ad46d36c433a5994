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
// The name is stored, so the same job must always give the same one.
func (s *databaseSync) recordName(scheduled time.Time) string {
	wanted := s.reader.selection
	text := fmt.Sprintf("%s %q %q %q %q %s %s", s.reader.inputs[0].addresses[0].Config, wanted.Where, s.reader.windowColumns,
		wanted.Window.From, wanted.Window.To, scheduled.Format(time.DateTime), s.target.identity())
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x.json", sum[:8])
}

func (s *databaseSync) loadRecord(ctx context.Context, options Options) (*syncRecord, error) {
	datasource, folder := s.target.home()
	home, err := options.OpenStore(ctx, datasource)
	if err != nil {
		return nil, fmt.Errorf("the writer's store: %w", err)
	}
	key := folder + syncRecordFolder + s.recordName(options.Scheduled)
	fresh := &syncRecord{Version: syncRecordVersion, Started: time.Now().UTC().Truncate(time.Second), Tables: map[string]tableRecord{}, store: home, key: key}
	text, err := home.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return fresh, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the job's progress: %w", err)
	}
	stored := &syncRecord{store: home, key: key}
	usable := json.Unmarshal(text, stored) == nil && stored.Version == syncRecordVersion && stored.Tables != nil
	switch {
	case options.Restart:
		// What a killed run left must still be removed.
		for place, table := range stored.Tables {
			if usable && table.Attempt.Objects != "" {
				fresh.Tables[place] = table
			}
		}
		return fresh, nil
	case !usable:
		return nil, fmt.Errorf("the job's progress in %s is damaged, or from a newer lakefeed (this one reads version %d); --restart copies every table again", home.URL(key), syncRecordVersion)
	}
	return stored, nil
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
