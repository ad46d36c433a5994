package catalogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"lakefeed/connectors/auth"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// createTablesSQL makes the tables that Java's JdbcCatalog and PyIceberg's SqlCatalog share. Without the lock,
// the second of two creators would fail in spite of IF NOT EXISTS.
const createTablesSQL = `
SELECT pg_advisory_xact_lock(hashtext('iceberg_tables'));
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

const (
	whereTable = " WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3"
	// isViewSQL reads iceberg_type through JSON, because older catalogs lack that column. A null there means a table.
	isViewSQL = "coalesce(to_jsonb(iceberg_tables) ->> 'iceberg_type' = 'VIEW', false)"

	currentSQL = "SELECT coalesce(metadata_location, ''), " + isViewSQL + " FROM iceberg_tables" + whereTable
	namesSQL   = "SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = $1 AND NOT " + isViewSQL
	swapSQL    = "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4" +
		whereTable + " AND metadata_location = $4"
	insertNamespaceSQL = "INSERT INTO iceberg_namespace_properties " +
		"(catalog_name, namespace, property_key, property_value) " +
		"VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING"
	insertTableSQL = "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) " +
		"VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING"
	deleteSQL = "DELETE FROM iceberg_tables" + whereTable
)

// undefinedTable is the SQLSTATE in a database whose catalog tables have not been created yet.
const undefinedTable = "42P01"

// transientStates are the SQLSTATEs, or their classes, that may end by themselves.
var transientStates = []string{
	"08",    // a connection failed
	"40",    // a transaction was rolled back
	"53",    // resources ran out
	"57",    // the server is shutting down
	"55P03", // a lock is not available
	"25006", // the server is a standby, as during a failover
}

// Postgres implements iceberg.Pointers on Iceberg's SQL catalog.
type Postgres struct {
	uri      string
	password auth.Secret
	// catalog tells apart the catalogs that share a database.
	catalog     string
	connections *semaphore.Weighted
}

// statements are what one connection is opened for. Each commits by itself.
type statements func(context.Context, *pgx.Conn) error

// NewPostgres makes no connection. A password that is not empty replaces the one in uri.
func NewPostgres(uri string, password auth.Secret, catalog string) *Postgres {
	return &Postgres{catalog: catalog, uri: uri, password: password, connections: semaphore.NewWeighted(maxConnections)}
}

// read is withConnection, with retries.
func (p *Postgres) read(ctx context.Context, run statements) error {
	return readPolicy.Do(ctx, func() error { return p.withConnection(ctx, run) })
}

// withConnection runs statements on a new connection.
func (p *Postgres) withConnection(ctx context.Context, run statements) error {
	if err := p.connections.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.connections.Release(1)
	config, err := p.connectionConfig()
	if err != nil {
		return fmt.Errorf("the SQL catalog: %w", fromAuth(ctx, err))
	}
	if err := connectAndRun(ctx, config, run); err != nil {
		return fmt.Errorf("the SQL catalog: %w", classifyPostgres(ctx, err))
	}
	return nil
}

func (p *Postgres) connectionConfig() (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(p.uri)
	if err != nil {
		// The library's message quotes the address, which may hold a password.
		return nil, errors.New("its uri has a parameter that is not valid, or names a file that cannot be read")
	}
	password, err := p.password()
	if err != nil {
		return nil, err
	}
	config.Password = cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, auth.DialTimeout)
	// Prepared statements do not survive a connection pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return config, nil
}

func connectAndRun(ctx context.Context, config *pgx.ConnConfig, run statements) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return run(ctx, conn)
}

func classifyPostgres(ctx context.Context, err error) error {
	state := sqlState(err)
	if state == "" {
		return connectionError(ctx, err)
	}
	if slices.ContainsFunc(transientStates, func(class string) bool { return strings.HasPrefix(state, class) }) {
		return unavailable(ctx, err)
	}
	return err
}

// sqlState returns "" unless err is the server's answer.
func sqlState(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// ignoreUndefinedTable treats a catalog that has not been created as an empty one.
func ignoreUndefinedTable(err error) error {
	if sqlState(err) == undefinedTable {
		return nil
	}
	return err
}

// Current implements iceberg.Pointers.
func (p *Postgres) Current(ctx context.Context, name lake.Name) (url string, err error) {
	var view bool
	err = p.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, currentSQL, p.catalog, name.Database, name.Table).Scan(&url, &view)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return ignoreUndefinedTable(err)
	})
	if view {
		return "", errors.New("the catalog has a view of this name; choose another")
	}
	return url, err
}

// Swap implements iceberg.Pointers.
func (p *Postgres) Swap(ctx context.Context, name lake.Name, from, to string, _ table.Metadata) error {
	var result pgconn.CommandTag
	err := p.withConnection(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if from == "" {
			result, err = p.create(ctx, conn, name, to)
		} else {
			result, err = conn.Exec(ctx, swapSQL, p.catalog, name.Database, name.Table, from, to)
		}
		return err
	})
	if err == nil && result.RowsAffected() == 0 {
		return iceberg.ErrTaken
	}
	return err
}

// create registers a table, and creates the catalog's own tables if they are missing.
func (p *Postgres) create(ctx context.Context, conn *pgx.Conn, name lake.Name, url string) (pgconn.CommandTag, error) {
	result, err := p.insert(ctx, conn, name, url)
	if sqlState(err) != undefinedTable {
		return result, err
	}
	if _, err := conn.Exec(ctx, createTablesSQL); err != nil {
		return pgconn.CommandTag{}, err
	}
	return p.insert(ctx, conn, name, url)
}

func (p *Postgres) insert(ctx context.Context, conn *pgx.Conn, name lake.Name, url string) (pgconn.CommandTag, error) {
	if _, err := conn.Exec(ctx, insertNamespaceSQL, p.catalog, name.Database); err != nil {
		return pgconn.CommandTag{}, err
	}
	return conn.Exec(ctx, insertTableSQL, p.catalog, name.Database, name.Table, url)
}

// Names implements iceberg.Directory.
func (p *Postgres) Names(ctx context.Context) (names []lake.Name, err error) {
	err = p.read(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		names = nil                                     // an earlier attempt may have read some
		rows, _ := conn.Query(ctx, namesSQL, p.catalog) // ForEachRow reports its error
		var database, table string
		_, err := pgx.ForEachRow(rows, []any{&database, &table}, func() error {
			names = appendName(names, database, table)
			return nil
		})
		return ignoreUndefinedTable(err)
	})
	return names, err
}

// Forget implements iceberg.Directory.
func (p *Postgres) Forget(ctx context.Context, name lake.Name) error {
	return p.withConnection(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, deleteSQL, p.catalog, name.Database, name.Table)
		return ignoreUndefinedTable(err)
	})
}
