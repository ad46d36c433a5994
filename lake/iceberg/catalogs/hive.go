package catalogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/semaphore"

	"lakefeed/connectors/auth"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

const (
	// probeLocation is no table's metadata location, so an alter that expects it must fail.
	probeLocation    = "lakefeed-probe"
	tablesPerRequest = 50
	unlockTimeout    = 5 * time.Second
)

var errIgnoresCondition = errors.New("it ignores the condition of an alter, so a writer that outlasts its lock " +
	"could undo another's commits; use Hive 2.3.10 or 4, or accept that with lockOnly: true")

// HiveConfig says how to reach a Hive Metastore.
type HiveConfig struct {
	// Addresses are host:port, and are tried in order.
	Addresses []string
	TLS       auth.TLSLoader
	// LockOnly allows commits to a metastore that has no conditional alter.
	LockOnly bool
}

// Hive implements iceberg.Pointers. A commit has two guards. It takes the table's lock, which keeps other engines
// from overwriting it. And its alter is conditional, which stops a writer that froze until its lock had expired.
type Hive struct {
	config      HiveConfig
	connections *semaphore.Weighted
	names       caseFolder
	// checksConditions is set once the metastore has refused an alter whose condition was false.
	checksConditions atomic.Bool
}

// NewHive makes no connection.
func NewHive(c HiveConfig) *Hive {
	return &Hive{config: c, connections: semaphore.NewWeighted(maxConnections)}
}

// withConnection runs calls on a new connection.
func (h *Hive) withConnection(ctx context.Context, calls func(*metastore) error) error {
	if err := h.connections.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.connections.Release(1)
	m, err := dialMetastore(ctx, h.config)
	if err == nil {
		defer m.close()
		err = calls(m)
	}
	// The metastore passes on its database's failures as a MetaException that names their Java class.
	if exceptionSays(err, "javax.jdo.") || exceptionSays(err, "java.sql.") {
		err = unavailable(ctx, err)
	}
	if err != nil {
		return fmt.Errorf("the Hive Metastore: %w", err)
	}
	return nil
}

// read is withConnection, with retries.
func (h *Hive) read(ctx context.Context, calls func(*metastore) error) error {
	return readPolicy.Do(ctx, func() error { return h.withConnection(ctx, calls) })
}

// Current implements iceberg.Pointers.
func (h *Hive) Current(ctx context.Context, name lake.Name) (string, error) {
	name, err := h.names.fold(name)
	if err != nil {
		return "", err
	}
	var stored record
	err = h.read(ctx, func(m *metastore) (err error) {
		stored, err = m.getTable(ctx, name)
		return err
	})
	if err != nil || stored == nil {
		return "", err
	}
	return metadataLocation(stringMap(stored, tableParameters))
}

// Swap implements iceberg.Pointers.
func (h *Hive) Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	name, err := h.names.fold(name)
	if err != nil {
		return err
	}
	user := cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "lakefeed")
	return h.withConnection(ctx, func(m *metastore) error {
		if from == "" {
			return createHiveTable(ctx, m, name, newHiveTable(name, user, to, metadata))
		}
		locked := lockedTable{metastore: m, name: name, lockedAt: time.Now()}
		lockID, err := m.lock(ctx, name, user)
		if lockID != 0 {
			defer h.unlock(ctx, lockID)
		}
		if err != nil {
			return err
		}
		return h.update(ctx, locked, from, to, metadata)
	})
}

// unlock uses a new connection, since the commit's may be broken. If it fails, the lock expires by itself.
func (h *Hive) unlock(ctx context.Context, lockID int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	m, err := dialMetastore(ctx, h.config)
	if err != nil {
		return
	}
	defer m.close()
	_ = m.unlock(ctx, lockID)
}

func createHiveTable(ctx context.Context, m *metastore, name lake.Name, definition record) error {
	if err := m.ensureDatabase(ctx, name.Database); err != nil {
		return err
	}
	err := m.createTable(ctx, definition)
	if err == nil || errors.Is(err, iceberg.ErrTaken) {
		return err
	}
	// The loser of a close race breaks a constraint of the metastore's database, and gets another exception.
	if stored, _ := m.getTable(ctx, name); stored != nil {
		return iceberg.ErrTaken
	}
	return err
}

// lockedTable is a table whose lock this writer holds.
type lockedTable struct {
	metastore *metastore
	name      lake.Name
	// lockedAt is when the lock was asked for. Its time-out cannot have started earlier.
	lockedAt time.Time
}

func (t lockedTable) alter(ctx context.Context, definition record, expectedLocation string) error {
	if time.Since(t.lockedAt) > requestTimeout {
		return unavailable(ctx, errors.New("the table's lock may have expired"))
	}
	return t.metastore.alterTable(ctx, t.name, definition, expectedLocation)
}

func (h *Hive) update(ctx context.Context, locked lockedTable, from, to string, metadata table.Metadata) error {
	definition, err := locked.metastore.getTable(ctx, locked.name)
	if err != nil {
		return err
	}
	parameters := stringMap(definition, tableParameters)
	if parameters[locationParameter] != from {
		return iceberg.ErrTaken
	}
	if err := h.proveConditionalAlter(ctx, locked, definition); err != nil {
		return err
	}
	oldStorage := field[record](definition, tableStorage)
	definition[tableStorage] = withColumns(oldStorage, metadata)
	definition[tableParameters] = mapOf(withLocation(parameters, to))
	err = locked.alter(ctx, definition, from)
	if isException(err, alterInvalidOperation) {
		// Hive refuses type changes that Iceberg allows, such as a struct's new member. Engines do not read
		// Hive's columns, so they may stay out of date.
		definition[tableStorage] = oldStorage
		err = locked.alter(ctx, definition, from)
	}
	return err
}

// proveConditionalAlter checks, once, that the metastore refuses an alter whose condition is false. It sends the
// table unchanged, so the test is harmless even on a metastore that ignores conditions.
func (h *Hive) proveConditionalAlter(ctx context.Context, locked lockedTable, unchanged record) error {
	if h.config.LockOnly || h.checksConditions.Load() {
		return nil
	}
	err := locked.alter(ctx, unchanged, probeLocation)
	if !errors.Is(err, iceberg.ErrTaken) {
		return cmp.Or(err, errIgnoresCondition)
	}
	h.checksConditions.Store(true)
	return nil
}

// Names implements iceberg.Directory.
func (h *Hive) Names(ctx context.Context) (names []lake.Name, err error) {
	err = h.read(ctx, func(m *metastore) (err error) {
		names, err = listHiveTables(ctx, m)
		return err
	})
	return names, err
}

func listHiveTables(ctx context.Context, m *metastore) ([]lake.Name, error) {
	databases, err := m.databaseNames(ctx)
	if err != nil {
		return nil, err
	}
	var names []lake.Name
	for _, database := range databases {
		all, err := m.tableNames(ctx, database)
		if err != nil {
			return nil, err
		}
		for chunk := range slices.Chunk(all, tablesPerRequest) {
			tables, err := m.getTables(ctx, database, chunk)
			if err != nil {
				return nil, err
			}
			for _, stored := range tables {
				if isIceberg(stringMap(stored, tableParameters)) {
					names = appendName(names, database, field[string](stored, tableName))
				}
			}
		}
	}
	return names, nil
}

// Forget implements iceberg.Directory.
func (h *Hive) Forget(ctx context.Context, name lake.Name) error {
	name, err := h.names.fold(name)
	if err != nil {
		return err
	}
	return h.withConnection(ctx, func(m *metastore) error { return m.dropTable(ctx, name) })
}
