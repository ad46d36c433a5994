package catalogs

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// This file has a function for each method of hive_metastore.thrift that lakefeed calls. A bare number in a record
// is the position of an argument, or a field of the request struct that the comment beside it names.

// The numbers under which methods declare their exceptions.
const (
	getTableNoSuchObject     = 2
	getDatabaseNoSuchObject  = 1
	createTableAlreadyExists = 1
	alterInvalidOperation    = 1
	dropTableNoSuchObject    = 1
)

// The values of the enums LockType, LockLevel, DataOperationType and LockState that a commit uses.
const (
	lockExclusive     int32 = 3
	lockLevelTable    int32 = 2
	lockNoTransaction int32 = 6
	lockAcquired      int32 = 1
	lockWaiting       int32 = 2
)

var errLockHeld = errors.New("another writer holds the table's lock; " +
	"that of a dead one ends after the metastore's hive.txn.timeout")

// lockPolicy polls a lock that is queued. If the lock is still held after MaxElapsed, the failure is transient.
var lockPolicy = retry.Policy{
	FirstWait: 50 * time.Millisecond, MaxWait: time.Second, MaxElapsed: 20 * time.Second,
	Retryable: func(err error) bool { return errors.Is(err, errLockHeld) },
}

func (m *metastore) databaseNames(ctx context.Context) ([]string, error) {
	result, err := m.call(ctx, "get_all_databases", record{})
	return listItems[string](result, returnValue), err
}

func (m *metastore) ensureDatabase(ctx context.Context, name string) error {
	_, err := m.call(ctx, "get_database", record{1: name})
	if !isException(err, getDatabaseNoSuchObject) {
		return err
	}
	_, createErr := m.call(ctx, "create_database", record{1: record{1: name}}) // Database{name}
	if createErr == nil {
		return nil
	}
	// Another writer may have created it first.
	if _, err := m.call(ctx, "get_database", record{1: name}); err == nil {
		return nil
	}
	return createErr
}

func (m *metastore) tableNames(ctx context.Context, database string) ([]string, error) {
	result, err := m.call(ctx, "get_all_tables", record{1: database})
	return listItems[string](result, returnValue), err
}

// getTable returns nil for a table that does not exist.
func (m *metastore) getTable(ctx context.Context, name lake.Name) (record, error) {
	request := record{1: name.Database, 2: name.Table} // GetTableRequest{dbName, tblName}
	result, err := m.call(ctx, "get_table_req", record{1: request})
	if isException(err, getTableNoSuchObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stored := field[record](field[record](result, returnValue), 1) // GetTableResult{table}
	if stored == nil {
		return nil, errors.New("its answer has no table")
	}
	return stored, nil
}

func (m *metastore) getTables(ctx context.Context, database string, names []string) ([]record, error) {
	request := record{1: database, 2: listOf(thrift.STRING, names...)} // GetTablesRequest{dbName, tblNames}
	result, err := m.call(ctx, "get_table_objects_by_name_req", record{1: request})
	return listItems[record](field[record](result, returnValue), 1), err // GetTablesResult{tables}
}

// createTable returns iceberg.ErrTaken if the table exists.
func (m *metastore) createTable(ctx context.Context, definition record) error {
	_, err := m.call(ctx, "create_table", record{1: definition})
	if isException(err, createTableAlreadyExists) {
		return iceberg.ErrTaken
	}
	return err
}

// alterTable returns iceberg.ErrTaken if the metastore finds another metadata location than the expected one.
func (m *metastore) alterTable(ctx context.Context, name lake.Name, definition record, expectedLocation string) error {
	environment := record{1: mapOf(map[string]string{ // EnvironmentContext{properties}
		"DO_NOT_UPDATE_STATS":      "true",
		"expected_parameter_key":   locationParameter,
		"expected_parameter_value": expectedLocation,
	})}
	arguments := record{1: name.Database, 2: name.Table, 3: definition, 4: environment}
	_, err := m.call(ctx, "alter_table_with_environment_context", arguments)
	switch {
	case exceptionSays(err, "The table has been modified. The parameter value for key"):
		// Iceberg's own client recognises a failed condition by this text too.
		return iceberg.ErrTaken
	case exceptionSays(err, "doesnt start with SELECT"):
		return errors.New("its conditional alter fails until datanucleus.query.sql.allowAll is true " +
			"in its hive-site.xml")
	}
	return err
}

// dropTable leaves the table's files, and succeeds if there is no such table.
func (m *metastore) dropTable(ctx context.Context, name lake.Name) error {
	const deleteData = false
	_, err := m.call(ctx, "drop_table", record{1: name.Database, 2: name.Table, 3: deleteData})
	if isException(err, dropTableNoSuchObject) {
		return nil
	}
	return err
}

// lock takes the table's exclusive lock, as other engines do around a commit. Any id but 0 must be unlocked,
// also after an error, because the request may still be in the lock's queue.
func (m *metastore) lock(ctx context.Context, name lake.Name, user string) (id int64, err error) {
	id, state, err := m.requestLock(ctx, name, user)
	if err == nil && state == lockWaiting {
		err = lockPolicy.Do(ctx, func() (err error) {
			state, err = m.checkLock(ctx, id)
			if err == nil && state == lockWaiting {
				return errLockHeld
			}
			return err
		})
	}
	if err == nil && state != lockAcquired {
		err = errLockHeld
	}
	// An exception here means that the request expired in the queue.
	if _, threw := errors.AsType[*exception](err); threw || errors.Is(err, errLockHeld) {
		return id, unavailable(ctx, err)
	}
	return id, err
}

func (m *metastore) requestLock(ctx context.Context, name lake.Name, user string) (id int64, state int32, err error) {
	host, _ := os.Hostname() // the metastore only shows it
	// LockComponent{type, level, dbname, tablename, operationType}
	component := record{1: lockExclusive, 2: lockLevelTable, 3: name.Database, 4: name.Table, 6: lockNoTransaction}
	// LockRequest{component, user, hostname, agentInfo}
	request := record{1: listOf(thrift.STRUCT, component), 3: user, 4: host, 5: "lakefeed"}
	result, err := m.call(ctx, "lock", record{1: request})
	response := field[record](result, returnValue) // LockResponse{lockid, state}
	return field[int64](response, 1), field[int32](response, 2), err
}

func (m *metastore) checkLock(ctx context.Context, id int64) (state int32, err error) {
	result, err := m.call(ctx, "check_lock", record{1: record{1: id}}) // CheckLockRequest{lockid}
	response := field[record](result, returnValue)                     // LockResponse{lockid, state}
	return field[int32](response, 2), err
}

func (m *metastore) unlock(ctx context.Context, id int64) error {
	_, err := m.call(ctx, "unlock", record{1: record{1: id}}) // UnlockRequest{lockid}
	return err
}
