// Package batch runs DataWorks and DataX job scripts. Start at Load.
//
// A reader step becomes a source of splits, which a pipeline turns into chunks
// of rows on several cores. A writer step becomes a sink, whose output is
// published only when every chunk has arrived and the error limit holds.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/objects"
	"lakefeed/batch/schedule"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Options are what a job takes from outside its script.
type Options struct {
	// Parameters are the values of ${name}.
	Parameters map[string]string
	// Scheduled is read as a clock time in the job's zone. Zero means now.
	Scheduled time.Time
	// Zone is for a job that names none. Nil means UTC.
	Zone  *time.Location
	Shard objects.Shard

	Datasources map[string]configs.Datasource
	OpenStore   func(context.Context, configs.Datasource) (store.Store, error)
	// OpenWarehouse returns the tables of a format at a store's root.
	OpenWarehouse map[string]func(store.Store, configs.Lake) lake.Warehouse
}

// Job is a checked script.
type Job struct {
	// Notes say where the script will not do what it may seem to.
	Notes []string

	options  Options
	zone     *time.Location
	settings settings
	reader   reader
	writer   writer
}

// reader is a checked reader step.
type reader interface {
	open(ctx context.Context, r *run) (source, error)
}

// source is the input of one run.
type source interface {
	fmt.Stringer
	// schema is nil if there is nothing to read, and has no fields if the input does not tell them.
	schema() *rows.Schema
	splits(ctx context.Context) iter.Seq2[split, error]
	// survey visits this shard's parts with their sizes, in the unit of Progress.Done.
	survey(ctx context.Context, visit func(name string, size int64)) error
}

// writer is a checked writer step.
type writer interface {
	// open writes nothing, so that a dry run can use it.
	open(ctx context.Context, r *run, from *rows.Schema) (sink, error)
}

// sink is the output of one run. All but prepare belong to one goroutine at a time.
type sink interface {
	fmt.Stringer
	// ordered reports whether objects must arrive one after another.
	ordered() bool
	// probe shows that the output can be written, and leaves nothing behind.
	probe(ctx context.Context) error
	// prepare converts a chunk and rejects the rows that cannot be written.
	prepare(c *chunk) error
	write(c *chunk) error
	commit() (Output, error)
	// abort removes all that commit has not published.
	abort() error
}

// Load checks a script without any I/O. Its error is a *script.Error.
func Load(file string, text []byte, options Options) (*Job, error) {
	job, _, err := load(file, text, options)
	return job, err
}

func load(file string, text []byte, options Options) (*Job, *script.Script, error) {
	j := &Job{options: options, zone: cmp.Or(options.Zone, time.UTC)}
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
				j.zone = zone
			}
		}
	}

	j.settings = readSettings(s.Setting)
	switch kind := s.Reader.Type; {
	case kind == "stream":
		j.reader = j.newStreamReader(s.Reader.Parameter)
	case slices.Contains(objectSteps, kind):
		j.reader = j.newObjectReader(s.Reader)
	default:
		refuse(s.Reader, "reader", slices.Concat(objectSteps, []string{"stream"}))
	}
	for _, step := range s.Transformers {
		refuse(step, "transformer", nil)
	}
	switch kind := s.Writer.Type; {
	case kind == "stream":
		j.writer = j.newStreamWriter(s.Writer.Parameter)
	case slices.Contains(objectSteps, kind):
		j.writer = j.newObjectWriter(s.Writer)
	case options.OpenWarehouse[kind] != nil:
		j.writer = j.newTableWriter(s.Writer)
	default:
		known := slices.Concat(objectSteps, []string{"stream"})
		for format := range options.OpenWarehouse {
			known = append(known, format)
		}
		refuse(s.Writer, "writer", known)
	}
	if err := s.Finish(); err != nil {
		return nil, s, err
	}
	if unused := s.Unused(); len(unused) > 0 {
		j.notef("these parameters have no effect in this job: %s", strings.Join(unused, ", "))
	}
	return j, s, nil
}

func (j *Job) schedule() schedule.Parameters {
	at := time.Now().In(j.zone)
	if t := j.options.Scheduled; !t.IsZero() {
		at = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, j.zone)
	}
	return schedule.Parameters{At: at, Named: j.options.Parameters}
}

func (j *Job) notef(format string, args ...any) {
	j.Notes = append(j.Notes, fmt.Sprintf(format, args...))
}

// PrintsRows reports whether the job's rows go to standard output.
func (j *Job) PrintsRows() bool {
	w, ok := j.writer.(*streamWriter)
	return ok && w.print
}

// refuse names a step that lakefeed lacks, and the way round it.
func refuse(step script.Step, role string, known []string) {
	var way string
	switch kind := step.Type; {
	case role == "transformer":
		way = "remove the step, and transform the written files or table with a query engine"
	case (kind == "odps" || kind == "maxcompute") && role == "writer":
		way = "write Parquet with an oss step, then read it in MaxCompute through an external table or LOAD"
	case kind == "odps" || kind == "maxcompute":
		way = "UNLOAD the table to OSS in MaxCompute, then read the files with an oss step"
	case kind == "hdfs" || kind == "txtfile" || kind == "ftp":
		way = "use an oss step whose datasource is of type local, on a folder or a mount"
	case kind == "kafka" && role == "reader":
		way = "`lakefeed stream --until-caught-up` copies topics into tables"
	case len(kind) > 4 && configs.Nearest(kind, known) != "":
		way = fmt.Sprintf("did you mean %q?", configs.Nearest(kind, known))
	case role == "writer":
		way = "write CSV or Parquet files, and load them with that system's own tool"
	default:
		way = "export CSV or Parquet files with that system's own tool, and read those"
	}
	if len(known) > 0 {
		slices.Sort(known)
		way += fmt.Sprintf(" (the %ss are %s)", role, strings.Join(known, ", "))
	}
	step.At.Fail("lakefeed has no %s %q: %s", role, step.Type, way)
}
