package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"lakefeed/batch"
)

const (
	maxFormBytes = 1 << 20
	// maxThreads is the same limit as `lakefeed batch` has, which bounds its memory.
	maxThreads = 6
)

// form is a job as the editor sends it. The server accepts no scripts. It writes them from a form, which has no field
// for an endpoint, a credential or a local path.
type form struct {
	Source struct {
		Datasource string `json:"datasource"`
		Object     string `json:"object"`
		Format     string `json:"format"`
		Delimiter  string `json:"delimiter"`
		Header     bool   `json:"header"`
		Encoding   string `json:"encoding"`
	} `json:"source"`
	Columns []struct {
		// Index and From identify the source's column. Name and Type describe the destination's column.
		// Index is negative for a column that a name=value folder gives.
		Index int    `json:"index"`
		From  string `json:"from"`
		Name  string `json:"name"`
		Type  string `json:"type"`
		Key   bool   `json:"key"`
	} `json:"columns"`
	Destination struct {
		Datasource string `json:"datasource"`
		// Format is a table format or a file format. Path is the warehouse's prefix for a table, and the start of
		// each name for files.
		Format      string   `json:"format"`
		Path        string   `json:"path"`
		Table       string   `json:"table"`
		PartitionBy []string `json:"partitionBy"`
		Mode        string   `json:"mode"`
	} `json:"destination"`
	DirtyLimit int64 `json:"dirtyLimit"`
	Threads    int   `json:"threads"`
}

func readForm(r *http.Request) (*form, error) {
	f := &form{}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(f); err != nil {
		return nil, statusErrorf(http.StatusBadRequest, "the request is not the editor's form: %w", err)
	}
	if f.Threads < 0 || f.Threads > maxThreads {
		return nil, statusErrorf(http.StatusBadRequest, "use from 1 to %d threads", maxThreads)
	}
	return f, nil
}

type jsonObject = map[string]any

type step struct {
	Type      string     `json:"stepType"`
	Category  string     `json:"category"`
	Parameter jsonObject `json:"parameter"`
}

// stepType returns the type of step that reads or writes a datasource's files. The steps oss, s3 and cos all behave
// the same, so a local datasource uses oss.
func stepType(options batch.Options, datasource string) string {
	if kind := options.Datasources[datasource].Type; kind != "" && kind != "local" {
		return kind
	}
	return "oss"
}

// reader returns the reader step. It reads every column if the form lists none.
func (f *form) reader(options batch.Options) step {
	from := f.Source
	p := jsonObject{"datasource": from.Datasource, "object": []string{from.Object}, "fileFormat": from.Format}
	if from.Format == "csv" || from.Format == "text" {
		p["skipHeader"] = from.Header
		if from.Delimiter != "" {
			p["fieldDelimiter"] = from.Delimiter
		}
	}
	if from.Encoding != "" && from.Format != "parquet" && from.Format != "orc" {
		p["encoding"] = from.Encoding
	}
	var columns []jsonObject
	for _, c := range f.Columns {
		if (from.Format == "csv" || from.Format == "text") && c.Index >= 0 {
			columns = append(columns, jsonObject{"index": c.Index, "type": c.Type})
		} else {
			columns = append(columns, jsonObject{"name": c.From, "type": c.Type})
		}
	}
	if columns != nil {
		p["column"] = columns
	}
	return step{stepType(options, from.Datasource), "reader", p}
}

func (f *form) writer(options batch.Options) step {
	to := f.Destination
	var columns []jsonObject
	var names, key []string
	for _, c := range f.Columns {
		columns = append(columns, jsonObject{"name": c.Name, "type": c.Type})
		names = append(names, c.Name)
		if c.Key {
			key = append(key, c.Name)
		}
	}
	p := jsonObject{"datasource": to.Datasource, "writeMode": to.Mode, "column": columns}
	if options.OpenWarehouse[to.Format] != nil {
		p["table"] = to.Table
		if to.Path != "" {
			p["warehouse"] = to.Path
		}
		if key != nil {
			p["key"] = key
		}
		if len(to.PartitionBy) > 0 {
			p["partitionBy"] = to.PartitionBy
		}
		return step{to.Format, "writer", p}
	}
	p["object"] = to.Path
	p["fileFormat"] = to.Format
	if slices.Contains([]string{"parquet", "orc"}, to.Format) {
		p["compress"] = "snappy"
	} else {
		p["header"] = names
		p["suffix"] = "." + to.Format
	}
	return step{stepType(options, to.Datasource), "writer", p}
}

// script returns the job's script.
func (f *form) script(options batch.Options) ([]byte, error) {
	switch to := f.Destination; {
	case f.Source.Datasource == "" || to.Datasource == "":
		// Without a datasource, a table's warehouse would be a path on this machine.
		return nil, errors.New("choose a datasource for the source and for the destination")
	case len(f.Columns) == 0:
		return nil, errors.New("choose at least one column")
	case options.OpenWarehouse[to.Format] == nil && (to.Table != "" || len(to.PartitionBy) > 0):
		return nil, errors.New("only a table format takes a table and partitions")
	}
	return f.encode(f.reader(options), f.writer(options))
}

// sampleScript returns a script that reads the source and discards the rows.
func (f *form) sampleScript(options batch.Options) ([]byte, error) {
	return f.encode(f.reader(options), step{"stream", "writer", jsonObject{"print": false}})
}

func (f *form) encode(steps ...step) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	setting := jsonObject{
		"errorLimit": jsonObject{"record": f.DirtyLimit},
		"speed":      jsonObject{"concurrent": cmp.Or(f.Threads, 2)},
	}
	err := encoder.Encode(struct {
		Type    string     `json:"type"`
		Version string     `json:"version"`
		Steps   []step     `json:"steps"`
		Setting jsonObject `json:"setting"`
	}{"job", "2.0", steps, setting})
	// A column named ${bizdate} must stay that text, and not become a scheduling parameter.
	return bytes.ReplaceAll(text.Bytes(), []byte("$"), []byte(`\u0024`)), err
}
