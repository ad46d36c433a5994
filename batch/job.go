// Package batch runs DataWorks and DataX job scripts. Start at Load.
//
// A reader step becomes a source of splits, which a pipeline turns into chunks
// of rows on several cores. A writer step becomes a sink, whose output is
// published only when every chunk has arrived and the error limit holds.
package batch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"lakefeed/batch/objects"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Options are what a job takes from outside its script.
type Options struct {
	// Parameters are the values of ${name}.
	Parameters map[string]string
	// Scheduled is a reading of the scheduling zone's clocks, or with ScheduledHasZone an instant. Zero means now.
	Scheduled        time.Time
	ScheduledHasZone bool
	// Zone is for a job that names none. If it is nil too, values are in UTC, and scheduling is in the host's.
	Zone  *time.Location
	Shard objects.Shard
	// Restart has a whole-database sync forget which tables an unfinished run has copied.
	Restart bool

	Datasources map[string]configs.Datasource
	OpenStore   func(context.Context, configs.Datasource) (store.Store, error)
	// OpenWarehouse returns the tables of a format at a store's root.
	OpenWarehouse map[string]func(store.Store, configs.Lake) lake.Warehouse
}

// Job is a checked script.
type Job struct {
	// Notes say where the script will not do what it may seem to.
	Notes []string

	options Options
	// zone is that of values.
	zone *time.Location
	// scheduled is in the scheduling zone. Conditions on time are read in that zone too, since parameters fill them.
	scheduled time.Time
	settings  settings
	reader    reader
	writer    writer
	// sync is set if the reader chooses many tables, each for a destination of its own.
	sync *databaseSync
	// fromDatabase says that the reader's types are exact, so that a writer should keep them.
	fromDatabase bool
	// allowEmpty lets an input without rows replace the destination.
	allowEmpty bool
}

// placeParameters say where a step reads or writes. With a part left out they name a wider place, such as the parent
// folder.
var placeParameters = []string{"bucket", "object", "path", "fileName", "warehouse", "table", "collection", "partition"}

// Load checks a script without any I/O. Its error is a *script.Error.
func Load(file string, text []byte, options Options) (*Job, error) {
	job, _, err := load(file, text, options)
	return job, err
}

func load(file string, text []byte, options Options) (*Job, *script.Script, error) {
	j, now := &Job{options: options}, time.Now()
	j.setZone(options.Zone, now)
	// The script names the zone in which its own dates are reckoned, so it is read twice.
	var s *script.Script
	for range 2 {
		var err error
		if s, err = script.Parse(file, text, j.schedule().Resolve); err != nil {
			return nil, nil, err
		}
		if name := s.Setting.Get("common").Get("column").Get("timeZone"); !name.Blank() {
			if zone, err := ParseZone(name.Text()); err != nil {
				name.Fail("%v", err)
			} else {
				j.setZone(zone, now)
			}
		}
	}

	s.Reader.Parameter.RefuseEmptyParameters(placeParameters...)
	s.Writer.Parameter.RefuseEmptyParameters(placeParameters...)
	j.allowEmpty = s.Writer.Parameter.Get("allowEmpty").Bool(false)
	j.settings = readSettings(s.Setting)
	j.reader = j.withTransformers(j.newReader(s.Reader), s.Transformers)
	j.writer = j.newWriter(s.Writer)
	if j.sync != nil {
		j.sync.adopt(s.Writer, j.writer)
	} else if options.Restart {
		j.notef("--restart has no effect: only a whole-database sync keeps its progress")
	}
	if err := s.Finish(); err != nil {
		return nil, s, err
	}
	if unused := s.Unused(); len(unused) > 0 {
		j.notef("these parameters have no effect in this job: %s", strings.Join(unused, ", "))
	}
	return j, s, nil
}

func (j *Job) notef(format string, args ...any) {
	j.Notes = append(j.Notes, fmt.Sprintf(format, args...))
}

// PrintsRows reports whether the job's rows go to standard output.
func (j *Job) PrintsRows() bool {
	w, ok := j.writer.(*streamWriter)
	return ok && w.print
}
