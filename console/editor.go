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
	"lakefeed/batch/script"
)

const shownObjects = 500

func (s *Server) datasources(*http.Request) (any, error) {
	options, all := s.jobOptions(), []object{}
	for _, name := range slices.Sorted(maps.Keys(options.Datasources)) {
		d := options.Datasources[name]
		all = append(all, object{"name": name, "type": d.Type, "address": d.Address()})
	}
	return object{"datasources": all, "tableFormats": slices.Sorted(maps.Keys(options.OpenWarehouse))}, nil
}

type objectView struct {
	Key      string    `json:"key"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
}

// objects lists the start of one folder.
func (s *Server) objects(r *http.Request) (any, error) {
	options, name, prefix := s.jobOptions(), r.URL.Query().Get("datasource"), r.URL.Query().Get("prefix")
	d, found := options.Datasources[name]
	if !found {
		return nil, refuse(http.StatusNotFound, "there is no datasource %q", name)
	}
	from, err := options.OpenStore(r.Context(), d)
	if err != nil {
		return nil, err
	}
	all, more := []objectView{}, false
	for o, err := range from.ListShallow(r.Context(), prefix) {
		if err != nil {
			return nil, err
		}
		if more = len(all) == shownObjects; more {
			break
		}
		// A bucket may hold an empty object that stands for the folder itself.
		if o.Key != prefix || !strings.HasSuffix(prefix, "/") {
			all = append(all, objectView(o))
		}
	}
	return object{"objects": all, "more": more}, nil
}

// scriptPlace starts each fault of a script, which the editor's user has not seen.
var scriptPlace = regexp.MustCompile(`^job\.json[^:]*(:\d+)*: `)

// loadJob checks the request's form, by way of the script that write makes of it.
func (s *Server) loadJob(r *http.Request, write func(*form, batch.Options) ([]byte, error)) (*batch.Job, *form, []byte, error) {
	f, err := readForm(r)
	if err != nil {
		return nil, nil, nil, err
	}
	options := s.jobOptions()
	text, err := write(f, options)
	if err != nil {
		return nil, nil, nil, err
	}
	job, err := batch.Load("job.json", text, options)
	if bad, isScript := errors.AsType[*script.Error](err); isScript {
		for i, fault := range bad.Faults {
			bad.Faults[i] = scriptPlace.ReplaceAllString(fault, "")
		}
		// Both steps spell each type.
		bad.Faults = slices.Compact(slices.Sorted(slices.Values(bad.Faults)))
	}
	return job, f, text, err
}

func (s *Server) script(r *http.Request) (any, error) {
	_, _, text, err := s.loadJob(r, (*form).script)
	return object{"script": string(text)}, err
}

// sample shows the first rows as they are read, and preview as they would be written.
func (s *Server) sample(r *http.Request) (any, error)  { return s.firstRows(r, (*form).sampleScript) }
func (s *Server) preview(r *http.Request) (any, error) { return s.firstRows(r, (*form).script) }

func (s *Server) firstRows(r *http.Request, write func(*form, batch.Options) ([]byte, error)) (any, error) {
	job, _, _, err := s.loadJob(r, write)
	if err != nil {
		return nil, err
	}
	preview, err := job.Preview(r.Context())
	// The cells stand in for the rows, whose large numbers a browser would round.
	preview.Rows, preview.Notes = nil, slices.Concat(job.Notes, preview.Notes)
	for _, row := range preview.Cells {
		for i, cell := range row {
			row[i] = excerpt([]byte(cell))
		}
	}
	shorten(preview.Dirty)
	return struct {
		batch.Preview
		Cells [][]string `json:"cells"`
	}{preview, preview.Cells}, err
}

func shorten(dirty []batch.Reject) {
	for i := range dirty {
		dirty[i].Record = excerpt([]byte(dirty[i].Record))
	}
}
