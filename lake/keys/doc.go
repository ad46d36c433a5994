// Package keys finds the stored row of a key, for every table format.
//
// A key index maps the hash of each key to a Location. In Iceberg that is a row of a data file. Paimon and Hudi
// merge rows by key themselves, and use an index only for the partition or file group of a key that can move. An index
// is never the source of truth: it is read from the table, and can be dropped at any time.
//
// Start at Tracker, which owns a table's index: it opens it, has the format bring it up to date, applies a
// writer's Changes, and confirms or rolls them back. Index is the storage below it, Memory is the implementation,
// and package keystest checks one.
//
// An entry is stale when the row that it points to has been compacted or deleted by another writer. Stale entries
// are hidden at once and removed later; see LiveIndex.
//
// A look-up fetches the stored values that an update left out, such as PostgreSQL's unchanged TOAST values. A format
// says where the candidate rows are, and LookupAt or LookupByKey reads and delivers them.
package keys
