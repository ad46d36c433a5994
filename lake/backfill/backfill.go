// Package backfill lets a batch job load a table while the daemon streams into it, so that the stream's changes win.
// Start at Job for the job's side, and at Watcher for the daemon's. They communicate only through objects in the
// warehouse, which backfill.go defines:
//
//   - An announcement names the tables that a job will load. To revoke a job is to delete its announcement.
//   - A status is the job's heartbeat. It can also ask the daemon to hold one table's commits back.
//   - A plan says how the job would create a table.
//   - A journal is the daemon's copy of its changes to one announced table, with an entry for each commit.
//
// The table ends up as if the job had committed at the moment when it began:
//
//  1. The job announces its tables before it reads its source.
//  2. The daemon lists the announcements after it has read records and before it writes them. Records
//     that it writes without a journal were therefore read before the job announced itself.
//  3. The daemon copies what it writes to an announced table into the journal, before it commits it.
//  4. The job applies the journal on top of its own rows. Its commit is refused if the offsets have moved
//     since, and it then applies the rest. The offsets stay as they are.
//
// During step 4 the daemon holds the table's commits back, so that the job can finish. A daemon that takes a job
// for dead revokes it, and the job checks for that before each commit. So clocks and timeouts decide only who
// waits, never which rows a table has.
package backfill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const (
	// formatVersion is the format version of every stored object.
	formatVersion = 1

	// Pipelines keep their state in _lakefeed/<name>. No name starts with an underscore, so none collides.
	// Announcements have a folder of their own, because the daemon lists it for every commit.
	announcementFolder = "_lakefeed/_backfills/running/"
	// workFolder holds statuses, plans and journals, under names that start with the job's ID and a dash.
	workFolder = "_lakefeed/_backfills/work/"

	heartbeatInterval = 2 * time.Second
	// silenceLimit is how long a daemon that is waiting for a job lets its heartbeat stop before it revokes the job.
	silenceLimit = 20 * time.Second
	// heartbeatExpiry is the age of a job's last heartbeat at which any process revokes the job. It is long because
	// the age is measured between the clocks of two hosts.
	heartbeatExpiry = 15 * time.Minute
)

var errUnreadable = errors.New("it is damaged, or from another version of lakefeed")

// header starts each stored object.
type header struct {
	Version int `json:"version"`
}

// Announcement says what a job will load.
type Announcement struct {
	Format string `json:"format"`
	// Tables are in the order in which the job loads them.
	Tables []lake.Name `json:"tables"`
	// Overwrites says that the job may remove rows, so that tables without a key need a journal too.
	Overwrites bool `json:"overwrites"`
}

// storedAnnouncement is written only once. The heartbeat is a separate object, so it cannot undo a revocation.
type storedAnnouncement struct {
	header
	Announcement
}

// status is a job's heartbeat.
type status struct {
	header
	// Beat counts the heartbeats, so that the daemon can see progress without comparing clocks.
	Beat int64     `json:"beat"`
	Time time.Time `json:"time"`
	// Planned says that the job's plans are stored.
	Planned bool `json:"planned"`
	// Finished counts the leading tables of the announcement that need no journal any more.
	Finished int `json:"finished"`
	// Holding is the table that the job is committing to, and whose commits the daemon must hold back.
	Holding lake.Name `json:"holding,omitzero"`
}

// Plan is how a job would create a table. A daemon that gets there first creates it the same way.
type Plan struct {
	Schema      lake.SchemaJSON       `json:"schema"`
	PartitionBy []lake.PartitionField `json:"partitionBy,omitempty"`
	Options     map[string]string     `json:"options,omitempty"`
}

type storedPlans struct {
	header
	// Tables is keyed by database.table.
	Tables map[string]Plan `json:"tables"`
}

// entry is the journal's copy of one commit of the daemon, which may or may not have landed.
type entry struct {
	header
	// Previous holds the offsets that the commit replaces. Each names the commit that wrote it, which links this
	// entry to its predecessors.
	Previous checkpoint.Offsets `json:"previous"`
	// Truncate says that the table was emptied before the rows.
	Truncate bool `json:"truncate,omitempty"`
	// Files hold the rows, in order.
	Files []rowsFile `json:"files,omitempty"`
}

// jobID is random. Its methods give the keys of the job's objects.
type jobID string

func (id jobID) announcementKey() string { return announcementFolder + string(id) + ".json" }
func (id jobID) workPrefix() string      { return workFolder + string(id) + "-" }
func (id jobID) statusKey() string       { return id.workPrefix() + "status.json" }
func (id jobID) plansKey() string        { return id.workPrefix() + "plans.json" }

// journalPrefix starts the keys of one table's journal, given the table's position in the announcement.
func (id jobID) journalPrefix(table int) string { return fmt.Sprintf("%s%d-", id.workPrefix(), table) }

// entryPrefix starts the key of each journal entry. The commit's checkpoint.Move.ID follows it.
func (id jobID) entryPrefix(table int) string { return id.journalPrefix(table) + "commit-" }

func put(ctx context.Context, to store.Store, key string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return to.Put(ctx, key, text)
}

// get returns errUnreadable for an object that is damaged or has another version.
func get(ctx context.Context, from store.Store, key string, record any) error {
	text, err := from.Get(ctx, key)
	if err != nil {
		return err
	}
	var found header
	err = json.Unmarshal(text, &found)
	if err == nil && found.Version == formatVersion {
		err = json.Unmarshal(text, record)
	}
	if err != nil || found.Version != formatVersion {
		return fmt.Errorf("%s: %w", from.URL(key), errUnreadable)
	}
	return nil
}

// listRunningAndExpire returns the announced jobs with their status, and revokes those that have expired.
func listRunningAndExpire(ctx context.Context, in store.Store) (map[jobID]status, error) {
	running := map[jobID]status{}
	for object, err := range in.List(ctx, announcementFolder) {
		if err != nil {
			return nil, err
		}
		name, isAnnouncement := strings.CutSuffix(strings.TrimPrefix(object.Key, announcementFolder), ".json")
		if !isAnnouncement {
			continue
		}
		id := jobID(name)
		// A job that has just begun has no status yet.
		last := status{Time: object.Modified}
		err := get(ctx, in, id.statusKey(), &last)
		unreadable := errors.Is(err, errUnreadable)
		if err != nil && !unreadable && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if !unreadable && time.Since(last.Time) <= heartbeatExpiry {
			running[id] = last
		} else if err := revoke(ctx, in, id); err != nil {
			return nil, err
		}
	}
	return running, nil
}

// revoke removes a job's objects. The announcement goes first, so that the job cannot commit without the rest.
func revoke(ctx context.Context, in store.Store, id jobID) error {
	if err := in.Delete(ctx, id.announcementKey()); err != nil {
		return err
	}
	return store.DeleteAll(ctx, in, id.workPrefix())
}

func isAnnounced(ctx context.Context, in store.Store, id jobID) (bool, error) {
	_, err := in.Stat(ctx, id.announcementKey())
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
