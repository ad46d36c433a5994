package console

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakefeed/batch"
	"lakefeed/batch/flow"
	"lakefeed/batch/script"
)

const shownObjects = 500

func (s *Server) datasources(*http.Request) (any, error) {
	options := s.jobOptions()
	all := []jsonObject{}
	for _, name := range slices.Sorted(maps.Keys(options.Datasources)) {
		d := options.Datasources[name]
		all = append(all, jsonObject{"name": name, "type": d.Type, "address": d.Address()})
	}
	return jsonObject{"datasources": all, "tableFormats": slices.Sorted(maps.Keys(options.OpenWarehouse))}, nil
}

type objectView struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
}

// objects lists the first entries of one folder.
func (s *Server) objects(r *http.Request) (any, error) {
	options := s.jobOptions()
	name := r.URL.Query().Get("datasource")
	prefix := r.URL.Query().Get("prefix")
	d, found := options.Datasources[name]
	if !found {
		return nil, statusErrorf(http.StatusNotFound, "there is no datasource %q", name)
	}
	from, err := options.OpenStore(r.Context(), d)
	if err != nil {
		return nil, err
	}
	all := []objectView{}
	more := false
	for o, err := range from.ListShallow(r.Context(), prefix) {
		if err != nil {
			return nil, err
		}
		if len(all) == shownObjects {
			more = true
			break
		}
		// A bucket may hold an empty object that stands for the folder itself.
		if o.Key != prefix || !strings.HasSuffix(prefix, "/") {
			all = append(all, objectView(o))
		}
	}
	return jsonObject{"objects": all, "more": more}, nil
}

// faultPosition matches the file name and position that start each fault of a script.Error. They mean nothing to the
// editor's user, who has not seen the script.
var faultPosition = regexp.MustCompile(`^job\.json[^:]*(:\d+)*: `)

// scriptWriter turns a form into a job's script.
type scriptWriter func(*form, batch.Options) ([]byte, error)

// loadJob turns the request's form into a script, and loads that. It returns the job, the form and the script.
func (s *Server) loadJob(r *http.Request, writeScript scriptWriter) (*batch.Job, *form, []byte, error) {
	f, err := readForm(r)
	if err != nil {
		return nil, nil, nil, err
	}
	options := s.jobOptions()
	text, err := writeScript(f, options)
	if err != nil {
		return nil, nil, nil, err
	}
	job, err := batch.Load("job.json", text, options)
	if bad, isScript := errors.AsType[*script.Error](err); isScript {
		for i, fault := range bad.Faults {
			bad.Faults[i] = faultPosition.ReplaceAllString(fault, "")
		}
		// The reader and the writer both list each column's type, so a bad one is reported twice.
		bad.Faults = slices.Compact(slices.Sorted(slices.Values(bad.Faults)))
	}
	return job, f, text, err
}

func (s *Server) script(r *http.Request) (any, error) {
	_, _, text, err := s.loadJob(r, (*form).script)
	return jsonObject{"script": string(text)}, err
}

// sample returns the first rows as they are read, and preview returns them as they would be written.
func (s *Server) sample(r *http.Request) (any, error)  { return s.firstRows(r, (*form).sampleScript) }
func (s *Server) preview(r *http.Request) (any, error) { return s.firstRows(r, (*form).script) }

func (s *Server) firstRows(r *http.Request, writeScript scriptWriter) (any, error) {
	job, _, _, err := s.loadJob(r, writeScript)
	if err != nil {
		return nil, err
	}
	preview, err := job.Preview(r.Context())
	// The browser gets the rows as cells of text, since it would round large JSON numbers.
	preview.Rows = nil
	preview.Notes = slices.Concat(job.Notes, preview.Notes)
	for _, row := range preview.Cells {
		for i, cell := range row {
			row[i] = excerpt([]byte(cell))
		}
	}
	truncateRecords(preview.Dirty)
	return struct {
		batch.Preview
		Cells [][]string `json:"cells"`
	}{preview, preview.Cells}, err
}

func truncateRecords(dirty []flow.Reject) {
	for i := range dirty {
		dirty[i].Record = excerpt([]byte(dirty[i].Record))
	}
}
