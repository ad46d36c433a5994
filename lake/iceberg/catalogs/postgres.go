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

	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// createTables makes the tables that Java's JdbcCatalog and PyIceberg's SqlCatalog share. Older ones lack
// iceberg_type, so no statement here names it: a null there means a table.
const createTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

const (
	whereTable = " WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3"
	isView     = "coalesce(to_jsonb(iceberg_tables) ->> 'iceberg_type' = 'VIEW', false)"

	undefinedTable = "42P01"
)

// Postgres implements iceberg.Pointers on Iceberg's SQL catalog.
type Postgres struct {
	// catalog tells apart the catalogs that share a database.
	catalog, uri string
	password     Secret
	connections  *semaphore.Weighted
}

// NewPostgres makes no connection. A password that is not empty replaces the one in uri.
func NewPostgres(uri string, password Secret, catalog string) *Postgres {
	return &Postgres{catalog: catalog, uri: uri, password: password, connections: semaphore.NewWeighted(maxConnections)}
}

func (p *Postgres) do(ctx context.Context, statements func(context.Context, *pgx.Conn) error) error {
	if err := p.connected(ctx, statements); err != nil {
		return fmt.Errorf("the SQL catalog: %w", err)
	}
	return nil
}

func (p *Postgres) connected(ctx context.Context, statements func(context.Context, *pgx.Conn) error) error {
	config, err := pgx.ParseConfig(p.uri)
	if err != nil {
		// The library's message quotes the address, which may hold a password.
		return errors.New("its uri has a parameter that is not valid, or names a file that cannot be read")
	}
	password, err := p.password()
	if err != nil {
		return err
	}
	config.Password, config.ConnectTimeout = cmp.Or(password, config.Password), cmp.Or(config.ConnectTimeout, dialTimeout)
	// Named statements do not survive a pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	if err := p.connections.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.connections.Release(1)
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(limited, config)
	if err == nil {
		err = statements(limited, conn)
		_ = conn.Close(limited) // each statement has committed by itself
	}
	if state := sqlState(err); err == nil || state != "" && !postgresMayPass(state) {
		return err
	}
	return broken(ctx, err)
}

func sqlState(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// postgresMayPass knows connections, rolled-back transactions, resources, shutdowns, a lock, and a standby during a failover.
func postgresMayPass(state string) bool {
	return slices.ContainsFunc([]string{"08", "40", "53", "57", "55P03", "25006"}, func(class string) bool { return strings.HasPrefix(state, class) })
}

// Current implements iceberg.Pointers.
func (p *Postgres) Current(ctx context.Context, name lake.Name) (url string, err error) {
	var view bool
	err = reading(ctx, func() error {
		return p.do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			err := conn.QueryRow(ctx, "SELECT coalesce(metadata_location, ''), "+isView+" FROM iceberg_tables"+whereTable,
				p.catalog, name.Database, name.Table).Scan(&url, &view)
			if errors.Is(err, pgx.ErrNoRows) || sqlState(err) == undefinedTable {
				return nil
			}
			return err
		})
	})
	if view {
		return "", errors.New("the catalog has a view of this name; choose another")
	}
	return url, err
}

// Swap implements iceberg.Pointers.
func (p *Postgres) Swap(ctx context.Context, name lake.Name, from, to string, _ table.Metadata) error {
	var done pgconn.CommandTag
	err := p.do(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if from != "" {
			done, err = conn.Exec(ctx, "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4"+whereTable+" AND metadata_location = $4",
				p.catalog, name.Database, name.Table, from, to)
			return err
		}
		if done, err = p.insert(ctx, conn, name, to); sqlState(err) == undefinedTable {
			// Without the lock, the second of two creators fails in spite of IF NOT EXISTS.
			if _, err = conn.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('iceberg_tables'));"+createTables); err == nil {
				done, err = p.insert(ctx, conn, name, to)
			}
		}
		return err
	})
	if err == nil && done.RowsAffected() == 0 {
		return iceberg.ErrTaken
	}
	return err
}

func (p *Postgres) insert(ctx context.Context, conn *pgx.Conn, name lake.Name, url string) (pgconn.CommandTag, error) {
	if _, err := conn.Exec(ctx, "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) "+
		"VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING", p.catalog, name.Database); err != nil {
		return pgconn.CommandTag{}, err
	}
	return conn.Exec(ctx, "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) "+
		"VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", p.catalog, name.Database, name.Table, url)
}

// Names implements iceberg.Directory.
func (p *Postgres) Names(ctx context.Context) (names []lake.Name, err error) {
	err = reading(ctx, func() error {
		return p.do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			var database, table string
			names = nil
			found, _ := conn.Query(ctx, "SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = $1 AND NOT "+isView, p.catalog)
			_, err := pgx.ForEachRow(found, []any{&database, &table}, func() error {
				names = appendName(names, database, table)
				return nil
			})
			if sqlState(err) == undefinedTable {
				return nil
			}
			return err
		})
	})
	return names, err
}

// Forget implements iceberg.Directory.
func (p *Postgres) Forget(ctx context.Context, name lake.Name) error {
	return p.do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "DELETE FROM iceberg_tables"+whereTable, p.catalog, name.Database, name.Table)
		if sqlState(err) == undefinedTable {
			return nil
		}
		return err
	})
}
