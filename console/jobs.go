package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/batch"
	"lakefeed/batch/flow"
)

const (
	jobsKept       = 20
	maxRejectBytes = 1 << 20
)

// jobs are those that this process has run, newest first. One runs at a time, as it shares the pipelines' memory.
type jobs struct {
	lock    sync.Mutex
	all     []*job
	closed  bool
	running sync.WaitGroup
}

type job struct {
	cancel   context.CancelFunc
	progress flow.Progress
	// view is guarded by jobs.lock. rejects may be read only once the job has ended.
	view    jobView
	rejects rejects
}

type jobView struct {
	ID          int       `json:"id"`
	Source      string    `json:"source"`
	Destination string    `json:"destination"`
	Started     time.Time `json:"started"`
	// State is running, done, cancelled or failed.
	State   string         `json:"state"`
	Error   string         `json:"error,omitempty"`
	Done    int64          `json:"done"`
	Total   int64          `json:"total"`
	Rows    int64          `json:"rows"`
	Dirty   int64          `json:"dirty"`
	Summary *batch.Summary `json:"summary,omitempty"`
}

// rejects keeps a job's dirty rows in memory. Beyond maxRejectBytes, Close fails the job before it publishes its
// output, so that no dirty row goes unrecorded.
type rejects struct {
	text []byte
	full bool
}

func (r *rejects) Write(p []byte) (int, error) {
	if len(r.text)+len(p) > maxRejectBytes {
		r.full = true
	}
	if r.full {
		// Only whole lines are kept.
		r.text = r.text[:bytes.LastIndexByte(r.text, '\n')+1]
	} else {
		r.text = append(r.text, p...)
	}
	return len(p), nil
}

func (r *rejects) Close() error {
	if r.full {
		return errors.New("the console keeps only the first 1 MiB of them; " +
			"to keep all, download the script and run it with `lakefeed batch`")
	}
	return nil
}

func (s *Server) startJob(r *http.Request) (any, error) {
	loaded, f, _, err := s.loadJob(r, (*form).script)
	if err != nil {
		return nil, err
	}
	from, to := f.Source, f.Destination
	j := &job{view: jobView{
		ID:          1,
		State:       "running",
		Started:     time.Now(),
		Source:      from.Datasource + ": " + from.Object,
		Destination: to.Datasource + ": " + cmp.Or(to.Table, to.Path) + " (" + to.Format + ")",
	}}
	s.jobs.lock.Lock()
	defer s.jobs.lock.Unlock()
	switch all := s.jobs.all; {
	case s.jobs.closed:
		return nil, statusErrorf(http.StatusServiceUnavailable, "lakefeed is stopping")
	case len(all) > 0 && all[0].view.Summary == nil:
		return nil, statusErrorf(http.StatusConflict,
			"job %d is still running; wait for it or cancel it", all[0].view.ID)
	case len(all) > 0:
		j.view.ID = all[0].view.ID + 1
	}
	s.jobs.all = append([]*job{j}, s.jobs.all[:min(len(s.jobs.all), jobsKept-1)]...)
	var ctx context.Context
	ctx, j.cancel = context.WithCancel(s.ctx)
	log := s.options.Log.With(zap.Int("job", j.view.ID),
		zap.String("source", j.view.Source), zap.String("destination", j.view.Destination))
	log.Info("the console has started a job", zap.String("mode", to.Mode), zap.String("client", r.RemoteAddr))
	s.jobs.running.Go(func() { s.jobs.run(ctx, j, loaded, log) })
	return j.view, nil
}

func (all *jobs) run(ctx context.Context, j *job, loaded *batch.Job, log *zap.Logger) {
	defer j.cancel()
	summary, err := loaded.Run(ctx, batch.Streams{
		Stdout: io.Discard, Progress: &j.progress,
		Rejects: func() (io.WriteCloser, string, error) { return &j.rejects, "", nil },
	})
	summary.Notes = slices.Concat(loaded.Notes, summary.Notes)
	truncateRecords(summary.FirstDirty)
	state := "done"
	if err != nil && ctx.Err() != nil {
		state = "cancelled"
	} else if err != nil {
		state = "failed"
	}
	// The error is not logged, because it can quote a dirty row. Only those who have the token see it.
	log.Info("the console's job has ended", zap.String("state", state),
		zap.Int64("rows", summary.RowsWritten), zap.Int64("dirtyRows", summary.DirtyRows))
	all.lock.Lock()
	defer all.lock.Unlock()
	j.view.State = state
	j.view.Error = errorText(err)
	j.view.Summary = &summary
}

func (all *jobs) close() {
	all.lock.Lock()
	all.closed = true
	all.lock.Unlock()
	all.running.Wait()
}

func (s *Server) listJobs(*http.Request) (any, error) {
	s.jobs.lock.Lock()
	defer s.jobs.lock.Unlock()
	views := []jobView{}
	for _, j := range s.jobs.all {
		view := j.view
		view.Done = j.progress.Done.Load()
		view.Total = j.progress.Total.Load()
		view.Rows = j.progress.Rows.Load()
		view.Dirty = j.progress.Dirty.Load()
		views = append(views, view)
	}
	return views, nil
}

// withJob calls use, under the lock, on the job that the path names.
func (s *Server) withJob(r *http.Request, use func(*job) (any, error)) (any, error) {
	s.jobs.lock.Lock()
	defer s.jobs.lock.Unlock()
	for _, j := range s.jobs.all {
		if strconv.Itoa(j.view.ID) == r.PathValue("job") {
			return use(j)
		}
	}
	return nil, statusErrorf(http.StatusNotFound,
		"there is no job %q; the console keeps the last %d", r.PathValue("job"), jobsKept)
}

func (s *Server) cancelJob(r *http.Request) (any, error) {
	return s.withJob(r, func(j *job) (any, error) {
		j.cancel()
		return jsonObject{}, nil
	})
}

func (s *Server) jobRejects(r *http.Request) (any, error) {
	return s.withJob(r, func(j *job) (any, error) {
		if j.view.Summary == nil {
			return nil, statusErrorf(http.StatusConflict, "job %d is still running", j.view.ID)
		}
		return jsonObject{"rejects": string(j.rejects.text)}, nil
	})
}
