// Package checkpoint holds the rules of exactly-once delivery, as functions that do no I/O.
//
// A table stores, with its rows, how far it has applied each partition of the source: its Offsets. A commit
// changes them by a Move, and Move.Apply is the rule that refuses a writer whose view is out of date.
//
// A pipeline also stores a low mark (Mark): for each partition, the offset below which no table needs a record, and a
// Cover, which lists the tables that hold those records. Reading resumes at the mark, and each table skips the
// records that it has. State.Resume works that out, and goes further back for a table that was rolled back or
// removed. progress.go has the rules by which a running pipeline moves offsets and marks, and reset.go those of an
// operator's reset.
//
// Start at Move.Apply, and then read State.Resume.
package checkpoint
