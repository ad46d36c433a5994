// Package stream mirrors a source's records into lake tables, exactly once. It is the heart of the daemon.
//
// A Pipeline runs as a series of sessions. A session reads this process's share of the partitions (its claim) from
// the stored offsets, until a rebalance, a failure or a stop ends it. There is one way to recover: whatever goes
// wrong, uncommitted work is dropped, and a new session starts from what the warehouse holds, exactly as after a
// crash.
//
// A session is four stages. Each owns its state and runs on its own goroutines:
//
//	reader       fetches chunks of records, and decodes them ahead on all cores (reader.go, decode.go)
//	router       takes the chunks in order, and adds their rows to each table's buffer (router.go, tables.go)
//	tableWriter  one for each table; turns buffers into files, and commits them (writer.go)
//	committer    moves the low mark once every table has committed a checkpoint (committer.go)
//
// The dispatcher runs on the router's goroutine. It decides when a buffer goes to its writer and when a checkpoint
// begins, and holds the router back when the writers' queues are full (dispatcher.go).
//
// A chunk is one partition's records as they were fetched. A part is as much of a chunk as is decoded at a time.
//
// A cut is the positions that the router has reached at some moment. Each buffer travels with a cut, so a writer can
// commit after any of them without asking the other stages. A checkpoint is a cut up to which all tables are asked
// to commit. Three things become durable in turn: the dead letters, then each table with its offsets, and then the
// low mark, below which no table needs the source's records.
//
// Start at Pipeline.Run, and then read session.go. Package checkpoint has the rules for offsets.
package stream
