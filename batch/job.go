// Package batch runs one DataWorks or DataX job: a reader step, any transformer steps, and a writer step.
//
// Start at Load, which turns a script into steps, and then read Job.Run and Job.Preview. The work is done below:
//
//   - script parses the text, and schedule evaluates its ${…} parameters.
//   - flow defines what a step is, and moves the rows from the reader to the writer.
//   - steps has a package for each kind of step. The table in steps.go lists them all.
//   - dbsync runs a job that copies many tables of a database.
package batch

import (
	"context"
	"strings"
	"time"

	"lakefeed/batch/dbsync"
	"lakefeed/batch/flow"
	"lakefeed/batch/schedule"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Options are what a job takes from outside its script.
type Options struct {
	// Parameters are the values of ${name}.
	Parameters map[string]string
	// Scheduled is a wall-clock time in the scheduling zone, or with ScheduledHasZone an instant. Zero means now.
	Scheduled        time.Time
	ScheduledHasZone bool
	// Zone is the time zone of a job whose script names none. If Zone is nil, values are in UTC and scheduling is in
	// the host's zone.
	Zone  *time.Location
	Shard flow.Shard
	// Restart makes a whole-database sync forget which tables an unfinished run has copied.
	Restart bool

	Datasources map[string]configs.Datasource
	OpenStore   func(context.Context, configs.Datasource) (store.Store, error)
	// OpenWarehouse returns, for each table format, the tables at a store's root.
	OpenWarehouse map[string]func(store.Store, configs.Lake) lake.Warehouse
}

// Job is a checked script.
type Job struct {
	// Notes are warnings about the script, such as parameters that have no effect.
	Notes []string

	setup *flow.Setup
	steps flow.Steps
	// sync is set if the reader chooses many tables, each for a destination of its own.
	sync *dbsync.Sync
}

// locationParameters say where a step reads or writes. None may use an empty ${parameter}: with a part left out, the
// value would name a wider location, such as the parent folder.
var locationParameters = []string{
	"bucket", "object", "path", "fileName", "warehouse", "table", "collection", "partition",
}

// Load checks a script without any I/O. Its error is a *script.Error.
func Load(file string, text []byte, options Options) (*Job, error) {
	job, _, err := load(file, text, options)
	return job, err
}

// load is Load that also returns the script, if that could be parsed.
func load(file string, text []byte, options Options) (*Job, *script.Script, error) {
	s, clock, err := parse(file, text, options)
	if err != nil {
		return nil, nil, err
	}
	s.Reader.Parameter.RefuseEmptyParameters(locationParameters...)
	s.Writer.Parameter.RefuseEmptyParameters(locationParameters...)
	j := &Job{setup: &flow.Setup{
		Zone:          clock.valueZone,
		Scheduled:     clock.scheduled,
		Shard:         options.Shard,
		Datasources:   options.Datasources,
		OpenStore:     options.OpenStore,
		OpenWarehouse: options.OpenWarehouse,
		AllowEmpty:    s.Writer.Parameter.Get("allowEmpty").Bool(false),
		Settings:      readSettings(s.Setting),
	}}
	j.steps = newSteps(j.setup, s)

	notes := &j.setup.ScriptNotes
	if j.setup.IsDatabaseSync {
		j.sync = dbsync.New(j.steps, s, dbsync.Options{
			Restart:          options.Restart,
			HasScheduledTime: !options.Scheduled.IsZero(),
		})
	} else if options.Restart {
		notes.Addf("--restart has no effect: only a whole-database sync keeps its progress")
	}
	if err := s.Finish(); err != nil {
		return nil, s, err
	}
	if unused := s.Unused(); len(unused) > 0 {
		notes.Addf("these parameters have no effect in this job: %s", strings.Join(unused, ", "))
	}
	j.Notes = *notes
	return j, s, nil
}

// parse reads a script and fills in its parameters. A script can name the zone in which its own date parameters are
// evaluated, so parse reads it twice: first to find the zone, and then in that zone.
func parse(file string, text []byte, options Options) (s *script.Script, clock jobClock, err error) {
	now := time.Now()
	clock = newClock(options, options.Zone, now)
	for range 2 {
		parameters := schedule.Parameters{At: clock.scheduled, Named: options.Parameters}
		s, err = script.Parse(file, text, parameters.Resolve)
		if err != nil {
			return nil, clock, err
		}
		if zone := readZone(s.Setting); zone != nil {
			clock = newClock(options, zone, now)
		}
	}
	return s, clock, nil
}

// PrintsRows reports whether the job's rows go to standard output.
func (j *Job) PrintsRows() bool {
	writer, ok := j.steps.Writer.(flow.PrintingWriter)
	return ok && writer.PrintsRows()
}
