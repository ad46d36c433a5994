// Package admin has the commands that look at a pipeline or correct it, apart from running it. All may be used
// beside a running daemon.
//
//	Check, Probe    try a configuration and its first records, and write no data (check.go, probe.go)
//	Offsets, Reset  show and move where the pipeline resumes (offsets.go, reset.go)
//	Verify          compares the tables with the records that the source still has (verify.go)
//	Replay          applies the dead letters that the configuration can now read (replay.go)
//	Maintain        makes one pass of maintenance over each table (maintain.go)
//
// Each but Maintain begins with a survey of the low mark, the tables and the logs. Start at Offsets, the simplest.
package admin
