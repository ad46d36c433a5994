package stream

import (
	"maps"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/survey"
)

// handleCache keeps table handles from one session to the next. A handle holds its table's key index, which would
// otherwise be read again after each outage or rebalance.
type handleCache struct {
	warehouse lake.Warehouse
	byName    map[lake.Name]lake.Table
}

func newHandleCache(warehouse lake.Warehouse) *handleCache {
	return &handleCache{warehouse: warehouse, byName: map[lake.Name]lake.Table{}}
}

func (c *handleCache) get(name lake.Name) lake.Table {
	if c.byName[name] == nil {
		c.byName[name] = c.warehouse.Table(name)
	}
	return c.byName[name]
}

// close frees a table's key index.
func (c *handleCache) close(name lake.Name) {
	c.byName[name].Close()
	delete(c.byName, name)
}

func (c *handleCache) closeAll() {
	for name := range c.byName {
		c.close(name)
	}
}

// releaseTables frees the key indexes of all tables but the kept ones, and stops maintaining them.
func (r *run) releaseTables(kept map[lake.Name]bool) {
	for _, name := range slices.Collect(maps.Keys(r.handles.byName)) {
		if !kept[name] {
			r.handles.close(name)
			r.maintenance.Forget(name)
			r.board.indexFreed(name)
		}
	}
}

// takeOverTables runs after each claim. It releases the tables whose partitions have all gone to other processes, and
// schedules maintenance for those that this process maintains.
func (s *scope) takeOverTables() {
	letters := deadletter.TableName(s.Name)
	kept := map[lake.Name]bool{letters: true}
	s.assignMaintenance(letters, s.survey.Listing.Partitions)
	for _, table := range s.ownTables() {
		kept[table.Name] = true
		s.assignMaintenance(table.Name, checkpoint.Sorted(table.Offsets))
	}
	s.releaseTables(kept)
}

// ownTables returns, in order, the surveyed tables that the session's partitions feed.
func (s *scope) ownTables() []survey.Table {
	if len(s.plan.Positions) == 0 {
		return nil
	}
	var tables []survey.Table
	for _, name := range slices.Sorted(maps.Keys(s.survey.Loaded)) {
		tables = append(tables, s.survey.Loaded[name])
	}
	return tables
}

func (s *scope) assignMaintenance(name lake.Name, fedBy []checkpoint.Partition) {
	if s.maintains(fedBy) {
		s.maintenance.Track(name)
	} else {
		s.maintenance.Forget(name)
	}
}

// maintains reports whether this process maintains a table that these partitions feed. Among several copies of a
// pipeline, that is the one which reads the first of them. If that partition is gone, every copy does, which is safe.
func (s *scope) maintains(fedBy []checkpoint.Partition) bool {
	if len(fedBy) == 0 {
		return false
	}
	_, owned := s.plan.Positions[fedBy[0]]
	_, exists := s.survey.Logs[fedBy[0]]
	return owned || !exists
}
