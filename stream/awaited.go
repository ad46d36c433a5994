package stream

// This file retries the tables that have halted because a stored row is missing, which a backfill or a replay may
// bring.

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

// awaitedPollInterval is how often such a table is checked for a new snapshot.
const awaitedPollInterval = 2 * time.Second

// awaitedBackoff spaces out the tries, since each restarts the session.
var awaitedBackoff = retry.Policy{FirstWait: 2 * time.Second, MaxWait: 5 * time.Minute}

// haltPoints holds, for each partition, the record at which a table must halt.
type haltPoints = map[checkpoint.Partition]*events.Halt

// awaitedTables holds the tables that wait for missing rows, from one session to the next. It is safe for concurrent
// use.
type awaitedTables struct {
	lock   sync.Mutex
	byName map[lake.Name]*awaitedTable
}

type awaitedTable struct {
	// haltPoints are the first records whose rows could not be written.
	haltPoints haltPoints
	// halted says that the table has halted in the present session.
	halted bool
	// snapshot is the ID of the table's current snapshot at the last try.
	snapshot string
	tries    int
	nextTry  time.Time
}

func newAwaitedTables() *awaitedTables { return &awaitedTables{byName: map[lake.Name]*awaitedTable{}} }

// entry returns a table's state, which it adds if there is none. The caller must hold the lock.
func (a *awaitedTables) entry(name lake.Name) *awaitedTable {
	if a.byName[name] == nil {
		a.byName[name] = &awaitedTable{haltPoints: haltPoints{}}
	}
	return a.byName[name]
}

func (a *awaitedTables) beginSession() {
	a.lock.Lock()
	defer a.lock.Unlock()
	for _, table := range a.byName {
		table.halted = false
	}
}

// addHaltPoints makes later sessions halt the table at these records, unless it already halts before them.
func (a *awaitedTables) addHaltPoints(name lake.Name, more haltPoints) {
	a.lock.Lock()
	defer a.lock.Unlock()
	table := a.entry(name)
	for p, halt := range more {
		keepEarliest(table.haltPoints, p, halt)
	}
}

func keepEarliest(all haltPoints, p checkpoint.Partition, halt *events.Halt) {
	if all[p] == nil || halt.Offset < all[p].Offset {
		all[p] = halt
	}
}

func (a *awaitedTables) haltPointsOf(name lake.Name) haltPoints {
	a.lock.Lock()
	defer a.lock.Unlock()
	if table := a.byName[name]; table != nil {
		return maps.Clone(table.haltPoints)
	}
	return nil
}

// noteHalt records that a table has halted. The table is tried again if it lacks rows, or has lacked a value in an
// earlier session.
func (a *awaitedTables) noteHalt(name lake.Name, lacksRows bool) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if lacksRows || a.byName[name] != nil {
		a.entry(name).halted = true
	}
}

// due returns, in order, the halted tables that may be tried again.
func (a *awaitedTables) due() []lake.Name {
	a.lock.Lock()
	defer a.lock.Unlock()
	var names []lake.Name
	for name, table := range a.byName {
		if table.halted && !time.Now().Before(table.nextTry) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, lake.Name.Compare)
	return names
}

// beginTry reports whether the snapshot is new since the last try. If so, the table's halt points are lifted.
func (a *awaitedTables) beginTry(name lake.Name, snapshot string) bool {
	a.lock.Lock()
	defer a.lock.Unlock()
	table := a.entry(name)
	if snapshot == table.snapshot {
		return false
	}
	clear(table.haltPoints)
	table.snapshot = snapshot
	table.tries++
	table.nextTry = time.Now().Add(awaitedBackoff.Backoff(table.tries))
	return true
}

// watchAwaitedTables restarts the session when a table that waits for rows may have got them.
func (s *scope) watchAwaitedTables() {
	for retry.Sleep(s.reading, awaitedPollInterval) == nil {
		for _, name := range s.awaited.due() {
			table := s.lake.Warehouse.Table(name)
			if _, err := table.Load(s.work); err != nil {
				s.end(err)
				return
			}
			for _, snapshot := range table.Describe().Snapshots {
				if snapshot.Current && s.awaited.beginTry(name, snapshot.ID) {
					s.end(fmt.Errorf("table %s has new rows: %w", name, errReadAgain))
				}
			}
		}
	}
}
