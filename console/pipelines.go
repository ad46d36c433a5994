package console

import (
	"net/http"
	"strconv"
	"time"

	"lakefeed/internal/daemon"
)

type statusView struct {
	Now           time.Time      `json:"now"`
	Jobs          bool           `json:"jobs"`
	MemoryBudget  int64          `json:"memoryBudget"`
	MemoryUsed    int64          `json:"memoryUsed"`
	ReloadRefused string         `json:"reloadRefused,omitempty"`
	Pipelines     []pipelineView `json:"pipelines"`
}

type pipelineView struct {
	Name          string       `json:"name"`
	State         daemon.State `json:"state"`
	Problem       string       `json:"problem,omitempty"`
	Format        string       `json:"format"`
	Topics        []string     `json:"topics"`
	TableFormat   string       `json:"tableFormat"`
	Warehouse     string       `json:"warehouse"`
	Rows          int64        `json:"rows"`
	DeadLetters   int64        `json:"deadLetters"`
	Commits       int64        `json:"commits"`
	LastCommit    time.Time    `json:"lastCommit,omitzero"`
	CommitSeconds float64      `json:"commitSeconds"`
	Lag           int64        `json:"lag"`
	Freshness     float64      `json:"freshness"`
	HaltedTables  int          `json:"haltedTables"`
	Samples       []sample     `json:"samples,omitempty"`
}

// status describes every pipeline, with its samples after the time in the query parameter "since".
func (s *Server) status(r *http.Request) (any, error) {
	since, _ := strconv.ParseInt(r.URL.Query().Get("since"), 10, 64)
	report := s.options.Report()
	view := statusView{
		Now:           time.Now(),
		Jobs:          s.options.Jobs != nil,
		MemoryBudget:  report.Memory,
		MemoryUsed:    usedMemory(),
		ReloadRefused: errorText(report.ReloadRefused),
	}
	for _, p := range report.Pipelines {
		settings, status := p.Settings, p.Status
		topics := settings.Kafka.Topics
		if len(topics) == 0 {
			topics = []string{settings.Kafka.TopicPattern}
		}
		view.Pipelines = append(view.Pipelines, pipelineView{
			Name:          settings.Name,
			State:         p.State,
			Problem:       errorText(p.Problem),
			Format:        settings.Format,
			Topics:        topics,
			TableFormat:   settings.Lake.Format,
			Warehouse:     settings.Lake.Warehouse,
			Rows:          status.Rows,
			DeadLetters:   status.DeadLetters,
			Commits:       status.Commits,
			LastCommit:    status.LastCommit,
			CommitSeconds: status.CommitTimes.Last.Seconds(),
			Lag:           status.Lag,
			Freshness:     status.Freshness.Seconds(),
			HaltedTables:  len(status.Halted),
			Samples:       s.history.since(settings.Name, since),
		})
	}
	return view, nil
}

type partitionView struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Committed int64   `json:"committed"`
	End       int64   `json:"end"`
	Lag       int64   `json:"lag"`
	Freshness float64 `json:"freshness"`
}

type tableSummary struct {
	Name       string    `json:"name"`
	Rows       int64     `json:"rows"`
	Commits    int64     `json:"commits"`
	LastCommit time.Time `json:"lastCommit,omitzero"`
	Halt       string    `json:"halt,omitempty"`
}

func (s *Server) pipeline(r *http.Request) (any, error) {
	p, err := s.findPipeline(r)
	partitions, tables := []partitionView{}, []tableSummary{}
	if p.Connected != nil {
		for _, at := range p.Connected.PartitionStatuses() {
			partitions = append(partitions, partitionView{
				Topic: at.Topic, Partition: at.ID, Committed: at.Committed, End: at.End,
				Lag: at.Lag(), Freshness: at.Freshness().Seconds(),
			})
		}
		for _, t := range p.Connected.TableStatuses() {
			tables = append(tables, tableSummary{t.Name.String(), t.Rows, t.Commits, t.LastCommit, errorText(t.Halt)})
		}
	}
	return map[string]any{"partitions": partitions, "tables": tables}, err
}

func (s *Server) findPipeline(r *http.Request) (daemon.Pipeline, error) {
	name := r.PathValue("pipeline")
	for _, p := range s.options.Report().Pipelines {
		if p.Settings.Name == name {
			return p, nil
		}
	}
	return daemon.Pipeline{}, statusErrorf(http.StatusNotFound, "there is no pipeline %q", name)
}
