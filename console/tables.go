package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"lakefeed/lake"
	"lakefeed/stream"
	"lakefeed/stream/deadletter"
)

const (
	shownSnapshots = 200
	shownLetters   = 100
	// scannedLetters and shownBytes bound the work and the size of a page.
	scannedLetters = 100_000
	shownBytes     = 2 << 10
)

type tableView struct {
	Format      string       `json:"format"`
	Location    string       `json:"location"`
	PartitionBy []string     `json:"partitionBy,omitempty"`
	Columns     []columnView `json:"columns"`
	// Snapshots are the newest of SnapshotCount, oldest first.
	Snapshots     []lake.Snapshot `json:"snapshots,omitempty"`
	SnapshotCount int             `json:"snapshotCount"`
	Problem       string          `json:"problem,omitempty"`
}

type columnView struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
	Key      bool   `json:"key"`
}

func (s *Server) findConnected(r *http.Request) (*stream.Pipeline, error) {
	p, err := s.findPipeline(r)
	if err == nil && p.Connected == nil {
		err = statusErrorf(http.StatusServiceUnavailable, "pipeline %s has not connected yet", p.Settings.Name)
	}
	return p.Connected, err
}

// table shows only the pipeline's own tables, not all that its warehouse holds.
func (s *Server) table(r *http.Request) (any, error) {
	pipeline, err := s.findConnected(r)
	if err != nil {
		return nil, err
	}
	name := r.URL.Query().Get("name")
	tables := pipeline.TableStatuses()
	i := slices.IndexFunc(tables, func(t stream.TableStatus) bool { return t.Name.String() == name })
	if i < 0 {
		return nil, statusErrorf(http.StatusNotFound, "pipeline %s has no table %q", pipeline.Name, name)
	}
	table := pipeline.Destination().Warehouse.Table(tables[i].Name)
	state, err := table.Load(r.Context())
	if err != nil {
		return nil, err
	}
	about := table.Describe()
	view := tableView{
		Format:        about.Format,
		Location:      about.Location,
		PartitionBy:   about.PartitionBy,
		Columns:       []columnView{},
		Snapshots:     about.Snapshots[max(0, len(about.Snapshots)-shownSnapshots):],
		SnapshotCount: len(about.Snapshots),
		Problem:       errorText(cmp.Or(tables[i].Halt, state.Lost)),
	}
	if schema := state.Schema; schema != nil {
		for _, f := range schema.Fields {
			isKey := slices.Contains(schema.Key, f.ID)
			view.Columns = append(view.Columns, columnView{f.Name, f.Type.String(), f.Required, isKey})
		}
	}
	return view, nil
}

type letterView struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Timestamp time.Time `json:"timestamp"`
	Reason    string    `json:"reason"`
	Key       string    `json:"key"`
	Value     string    `json:"value"`
}

// deadLetters scans up to scannedLetters of a pipeline's dead letters, and returns the newest.
func (s *Server) deadLetters(r *http.Request) (any, error) {
	pipeline, err := s.findConnected(r)
	if err != nil {
		return nil, err
	}
	newest := []letterView{}
	count := 0
	more := false
	trim := func() {
		slices.SortFunc(newest, func(a, b letterView) int {
			return cmp.Or(b.Timestamp.Compare(a.Timestamp), cmp.Compare(b.Offset, a.Offset))
		})
		newest = newest[:min(len(newest), shownLetters)]
	}
	for l, err := range deadletter.Read(r.Context(), pipeline.Destination().Warehouse, pipeline.Name, "") {
		if err != nil {
			return nil, err
		}
		if count == scannedLetters {
			more = true
			break
		}
		newest = append(newest, letterView{
			Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Timestamp: l.Timestamp,
			Reason: excerpt([]byte(l.Reason)), Key: excerpt(l.Key), Value: excerpt(l.Value),
		})
		count++
		if len(newest) == 2*shownLetters {
			trim()
		}
	}
	trim()
	return map[string]any{"letters": newest, "count": count, "more": more}, nil
}

// excerpt gives the start of some bytes, quoted with escapes if they are not UTF-8.
func excerpt(raw []byte) string {
	start, ending := raw, ""
	if len(raw) > shownBytes {
		end := shownBytes
		for end > shownBytes-utf8.UTFMax && !utf8.RuneStart(raw[end]) {
			end--
		}
		start, ending = raw[:end], "…"
	}
	if utf8.Valid(start) {
		return string(start) + ending
	}
	return strconv.Quote(string(start)) + ending
}
