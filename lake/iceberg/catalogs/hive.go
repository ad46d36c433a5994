package catalogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/sync/semaphore"

	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// Fields of Hive's Table and StorageDescriptor.
const (
	hiveName, hiveDatabase, hiveOwner, hiveStorage, hivePartitionKeys, hiveParameters, hiveKind = 1, 2, 3, 7, 8, 9, 12

	hiveColumns, hiveLocation = 1, 2
)

const (
	// hiveModified is how Iceberg's own client knows a failed condition too.
	hiveModified = "The table has been modified. The parameter value for key"
	// hiveProbe is no table's metadata location.
	hiveProbe     = "lakefeed-probe"
	tablesAtOnce  = 50
	unlockTimeout = 5 * time.Second
)

// HiveConfig is the way to a Hive Metastore.
type HiveConfig struct {
	Addresses []string
	TLS       Trust
	// LockOnly commits to a metastore that has no conditional alter.
	LockOnly bool
}

// Hive implements iceberg.Pointers. A commit takes the lock, which keeps other engines from overwriting
// it, and is conditional, which refuses a writer that froze until its lock had expired.
type Hive struct {
	config      HiveConfig
	connections *semaphore.Weighted
	spellings   spellings
	// proven is set once the metastore has refused an alter whose condition was false.
	proven atomic.Bool
}

// NewHive makes no connection.
func NewHive(c HiveConfig) *Hive {
	return &Hive{config: c, connections: semaphore.NewWeighted(maxConnections)}
}

func (h *Hive) do(ctx context.Context, calls func(*metastore) error) error {
	if err := h.connections.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.connections.Release(1)
	m, err := dialMetastore(ctx, h.config)
	if err == nil {
		defer m.conn.Close()
		err = calls(m)
	}
	// The metastore passes on its database's failures as a MetaException that names them.
	if t, ok := errors.AsType[*thrown](err); ok && (strings.Contains(t.message, "javax.jdo.") || strings.Contains(t.message, "java.sql.")) {
		err = unavailable(ctx, err)
	}
	if err != nil {
		return fmt.Errorf("the Hive Metastore: %w", err)
	}
	return nil
}

// getTable returns nil for a table that does not exist.
func getTable(ctx context.Context, m *metastore, name lake.Name) (record, error) {
	const noSuchObject = 2
	result, err := m.call(ctx, "get_table_req", record{1: record{1: name.Database, 2: name.Table}})
	if threw(err, noSuchObject) {
		return nil, nil
	}
	stored := field[record](field[record](result, 0), 1)
	if err == nil && stored == nil {
		err = errors.New("its answer has no table")
	}
	return stored, err
}

// Current implements iceberg.Pointers.
func (h *Hive) Current(ctx context.Context, name lake.Name) (string, error) {
	name, err := h.spellings.fold(name)
	if err != nil {
		return "", err
	}
	var stored record
	if err := reading(ctx, func() error {
		return h.do(ctx, func(m *metastore) (err error) {
			stored, err = getTable(ctx, m, name)
			return err
		})
	}); err != nil || stored == nil {
		return "", err
	}
	return pointerIn(textsOf(stored, hiveParameters))
}

// Swap implements iceberg.Pointers.
func (h *Hive) Swap(ctx context.Context, name lake.Name, from, to string, metadata table.Metadata) error {
	name, err := h.spellings.fold(name)
	if err != nil {
		return err
	}
	user := cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "lakefeed")
	return h.do(ctx, func(m *metastore) error {
		if from == "" {
			return createHiveTable(ctx, m, name, user, to, metadata)
		}
		host, _ := os.Hostname() // it is only shown
		asked := time.Now()
		lock, err := m.lock(ctx, name.Database, name.Table, user, host)
		if lock != 0 {
			defer h.unlock(ctx, lock)
		}
		if err != nil {
			return err
		}
		return h.update(ctx, m, name, asked, from, to, metadata)
	})
}

// unlock has a connection of its own, since the commit's may be broken. A lock that it misses expires.
func (h *Hive) unlock(ctx context.Context, lock int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	if m, err := dialMetastore(ctx, h.config); err == nil {
		defer m.conn.Close()
		_, _ = m.call(ctx, "unlock", record{1: record{1: lock}})
	}
}

func createHiveTable(ctx context.Context, m *metastore, name lake.Name, user, url string, metadata table.Metadata) error {
	const alreadyExists, noSuchObject = 1, 1
	_, err := m.call(ctx, "get_database", record{1: name.Database})
	if threw(err, noSuchObject) {
		if _, err = m.call(ctx, "create_database", record{1: record{1: name.Database}}); err != nil {
			if _, missing := m.call(ctx, "get_database", record{1: name.Database}); missing == nil {
				err = nil
			}
		}
	}
	if err != nil {
		return err
	}
	// These classes are Iceberg's own choice for a table that Hive itself need not read, and every metastore has them.
	storage := record{
		hiveColumns: hiveColumnsOf(metadata, nil), hiveLocation: metadata.Location(),
		3: "org.apache.hadoop.mapred.FileInputFormat", 4: "org.apache.hadoop.mapred.FileOutputFormat",
		7: record{2: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", 3: mapOf(nil)},
	}
	if _, err = m.call(ctx, "create_table", record{1: record{
		hiveName: name.Table, hiveDatabase: name.Database, hiveOwner: user, hiveStorage: storage,
		hivePartitionKeys: listOf[record](thrift.STRUCT), hiveParameters: mapOf(pointing(nil, "", url)), hiveKind: externalTable,
	}}); threw(err, alreadyExists) {
		return iceberg.ErrTaken
	} else if err != nil {
		// The loser of a close race breaks a constraint of the metastore's database instead.
		if stored, _ := getTable(ctx, m, name); stored != nil {
			return iceberg.ErrTaken
		}
	}
	return err
}

func (h *Hive) update(ctx context.Context, m *metastore, name lake.Name, locked time.Time, from, to string, metadata table.Metadata) error {
	const invalidOperation = 1
	stored, err := getTable(ctx, m, name)
	if err != nil {
		return err
	}
	parameters := textsOf(stored, hiveParameters)
	if parameters[locationParameter] != from {
		return iceberg.ErrTaken
	}
	alter := func(expected string) error {
		if time.Since(locked) > requestTimeout {
			return unavailable(ctx, errors.New("the table's lock may have expired"))
		}
		environment := map[string]string{"DO_NOT_UPDATE_STATS": "true", "expected_parameter_key": locationParameter, "expected_parameter_value": expected}
		_, err := m.call(ctx, "alter_table_with_environment_context", record{1: name.Database, 2: name.Table, 3: stored, 4: record{1: mapOf(environment)}})
		if t, ok := errors.AsType[*thrown](err); ok && strings.Contains(t.message, hiveModified) {
			return iceberg.ErrTaken
		} else if ok && strings.Contains(t.message, "doesnt start with SELECT") {
			return errors.New("its conditional alter fails until datanucleus.query.sql.allowAll is true in its hive-site.xml")
		}
		return err
	}
	if !h.config.LockOnly && !h.proven.Load() {
		// This changes nothing on a metastore that ignores the condition.
		if err := alter(hiveProbe); !errors.Is(err, iceberg.ErrTaken) {
			return cmp.Or(err, errors.New("it ignores the condition of an alter, so a writer that outlasts its lock could undo another's commits; "+
				"use Hive 2.3.10 or 4, or accept that with lockOnly: true"))
		}
		h.proven.Store(true)
	}
	before := field[record](stored, hiveStorage)
	after := record{}
	maps.Copy(after, before)
	after[hiveColumns] = hiveColumnsOf(metadata, itemsOf[record](before, hiveColumns))
	stored[hiveStorage], stored[hiveParameters] = after, mapOf(pointing(parameters, from, to))
	if err = alter(from); threw(err, invalidOperation) {
		// Hive refuses type changes that Iceberg allows, such as a struct's new member. Its columns are only shown.
		stored[hiveStorage] = before
		err = alter(from)
	}
	return err
}

// hiveColumnsOf keeps the comments that people gave the old columns.
func hiveColumnsOf(metadata table.Metadata, old []record) *container {
	const name, kind, comment = 1, 2, 3
	comments := map[string]string{}
	for _, column := range old {
		comments[strings.ToLower(field[string](column, name))] = field[string](column, comment)
	}
	var columns []record
	for _, f := range metadata.CurrentSchema().Fields() {
		column := record{name: f.Name, kind: hiveType(f.Type)}
		if text := comments[strings.ToLower(f.Name)]; text != "" {
			column[comment] = text
		}
		columns = append(columns, column)
	}
	return listOf(thrift.STRUCT, columns...)
}

// Names implements iceberg.Directory.
func (h *Hive) Names(ctx context.Context) (names []lake.Name, err error) {
	err = reading(ctx, func() error {
		return h.do(ctx, func(m *metastore) error {
			names = nil
			databases, err := m.call(ctx, "get_all_databases", record{})
			for _, database := range itemsOf[string](databases, 0) {
				if names, err = appendHiveTables(ctx, m, names, database); err != nil {
					break
				}
			}
			return err
		})
	})
	return names, err
}

func appendHiveTables(ctx context.Context, m *metastore, names []lake.Name, database string) ([]lake.Name, error) {
	all, err := m.call(ctx, "get_all_tables", record{1: database})
	for some := range slices.Chunk(itemsOf[string](all, 0), tablesAtOnce) {
		found, err := m.call(ctx, "get_table_objects_by_name_req", record{1: record{1: database, 2: listOf(thrift.STRING, some...)}})
		if err != nil {
			return nil, err
		}
		for _, stored := range itemsOf[record](field[record](found, 0), 1) {
			if isIceberg(textsOf(stored, hiveParameters)) {
				names = appendName(names, database, field[string](stored, hiveName))
			}
		}
	}
	return names, err
}

// Forget implements iceberg.Directory.
func (h *Hive) Forget(ctx context.Context, name lake.Name) error {
	const noSuchObject = 1
	name, err := h.spellings.fold(name)
	if err != nil {
		return err
	}
	return h.do(ctx, func(m *metastore) error {
		if _, err := m.call(ctx, "drop_table", record{1: name.Database, 2: name.Table, 3: false}); !threw(err, noSuchObject) {
			return err
		}
		return nil
	})
}
