package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/objects"
	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/formats/convert/javatime"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// objectSteps all do the same: the datasource alone says which store is meant.
var objectSteps = []string{"cos", "oss", "s3"}

// objectReader is an oss, s3 or cos reader step.
type objectReader struct {
	datasource configs.Datasource
	selection  objects.Selection
	format     inputFormat
	// wanted is the column list, or empty for all columns.
	wanted []text.Column
	// rawTableFiles lets the job read a lake table's files as if they were plain ones.
	rawTableFiles bool
}

// inputFormat is a way to read objects.
type inputFormat interface {
	// pin settles the schema in which from.columns are read from from.all.
	pin(ctx context.Context, from *objectSource) (decoder, error)
}

// decoder reads objects into one schema.
type decoder interface {
	schema() *rows.Schema
	splits(ctx context.Context, object store.Object) iter.Seq2[split, error]
}

func (j *Job) newObjectReader(step script.Step) reader {
	p := step.Parameter
	o := &objectReader{datasource: j.readDatasource(step), selection: objects.Selection{
		From: j.readTime(p.Get("minLastModified")), Before: j.readTime(p.Get("maxLastModified")),
		Lenient: p.Get("successOnNoObject").Bool(false),
	}}
	if s := o.selection; !s.Before.IsZero() && !s.From.Before(s.Before) {
		p.Get("maxLastModified").Fail("must be later than minLastModified")
	}

	names := p.Get("object")
	if path := p.Get("path"); names.Blank() && !path.Blank() {
		names = path
	} else {
		p.Unused("path")
	}
	for _, item := range names.Required("the keys, folders or wildcards to read").Items() {
		texts := []string{item.Text()}
		// Only a lone string is split, so that a list can name a key with a comma.
		if !names.IsList() {
			texts = strings.Split(texts[0], ",")
		}
		for _, text := range texts {
			pattern, err := objects.ParsePattern(strings.TrimSpace(text))
			if err != nil {
				item.Fail("%v", err)
			} else if strings.TrimSpace(text) == "" {
				item.Fail(`a name is blank; "*" reads the whole store`)
			}
			o.selection.Patterns = append(o.selection.Patterns, pattern)
		}
	}

	o.wanted = readColumns(p.Get("column"))
	o.rawTableFiles = p.Get("rawTableFiles").Bool(false)
	p.Unused("envType", "fieldDelimiterOrigin")
	switch format := p.Get("fileFormat").Choice("csv", fileFormats...); format {
	case "parquet", "orc":
		o.format = j.newColumnarInput(p, format, o.wanted)
	default:
		o.format = j.newTextInput(p, format)
	}
	return o
}

var fileFormats = []string{"csv", "text", "json", "jsonl", "parquet", "orc"}

func (j *Job) readTime(v script.Value) time.Time {
	if v.Blank() {
		return time.Time{}
	}
	t, err := time.Parse("20060102150405", strings.TrimSpace(v.Text()))
	if err != nil {
		v.Fail("expected a time as yyyyMMddHHmmss, found %q", v.Text())
		return time.Time{}
	}
	// Scheduling parameters usually fill these bounds, so they are in that zone.
	return javatime.InZone(t, j.scheduled.Location())
}

// objectSource is the objects of one run.
type objectSource struct {
	*objectReader
	run     *run
	store   store.Store
	decoder decoder // nil when no object matches
	// columns is the list that the format reads, in which constants stand in for the columns of folders.
	columns []text.Column
	// only, if set, takes the place of the selection.
	only []store.Object
	// spareFolders name the columns of folders that the writer's list has no place for.
	spareFolders []string
	// keys is set for JSON with a column list.
	keys *listedKeys
}

func (o *objectReader) open(ctx context.Context, r *run) (_ source, err error) {
	s := &objectSource{objectReader: o, run: r, columns: slices.Clone(o.wanted)}
	if s.store, err = r.options.OpenStore(ctx, o.datasource); err != nil {
		return nil, fmt.Errorf("the reader's datasource: %w", err)
	}
	folders, found, err := s.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if found {
		s.decoder, err = s.pinWithFolders(ctx, folders)
		return s, err
	}
	if o.selection.Lenient {
		return s, nil
	}
	when := ""
	if !o.selection.From.IsZero() || !o.selection.Before.IsZero() {
		when = " within minLastModified and maxLastModified"
	}
	return nil, fmt.Errorf("no object matches %v%s; set successOnNoObject if that can happen "+
		"(names that start with _ or . are skipped unless the pattern spells them)", s, when)
}

// tableAdvice follows the reason why some files are not the rows of their table.
const tableAdvice = `export its rows with an engine that reads the table, ` +
	`or set "rawTableFiles": true to take the files as they are`

// inspect lists the objects of every shard, and gathers the columns of their folders.
func (s *objectSource) inspect(ctx context.Context) (folders *folderNames, found bool, err error) {
	listing := s.selection.AllOutsideTables
	if s.rawTableFiles {
		listing = s.selection.All
	}
	folders = &folderNames{wanted: s.wanted, root: s.selection.Root()}
	for object, err := range listing(ctx, s.store) {
		if _, isTable := errors.AsType[*objects.TableError](err); isTable {
			err = fmt.Errorf("%w, whose files can hold replaced, deleted or uncommitted rows: %s", err, tableAdvice)
		}
		if err == nil {
			err = s.blame(object, folders.add(object))
		}
		if err != nil {
			return nil, false, err
		}
		found = true
	}
	return folders, found, nil
}

// all yields the objects of every shard, so that all settle on the same schema.
func (s *objectSource) all(ctx context.Context) iter.Seq2[store.Object, error] {
	if s.only != nil {
		return func(yield func(store.Object, error) bool) {
			for _, object := range s.only {
				if !yield(object, nil) {
					return
				}
			}
		}
	}
	return s.selection.All(ctx, s.store)
}

func (s *objectSource) own(ctx context.Context) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for object, err := range s.all(ctx) {
			if err == nil && (!s.run.options.Shard.Owns(object.Key) || s.run.ownKey(object.Key)) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

func (s *objectSource) String() string {
	var names []string
	for _, pattern := range s.selection.Patterns[:min(3, len(s.selection.Patterns))] {
		names = append(names, s.store.URL(pattern.String()))
	}
	if more := len(s.selection.Patterns) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, ", ")
}

func (s *objectSource) schema() *rows.Schema {
	if s.decoder == nil {
		return nil
	}
	return s.decoder.schema()
}

func (s *objectSource) survey(ctx context.Context, visit func(string, int64)) error {
	for object, err := range s.own(ctx) {
		if err != nil {
			return err
		}
		visit(s.store.URL(object.Key), object.Size)
	}
	return nil
}

func (s *objectSource) splits(ctx context.Context) iter.Seq2[split, error] {
	return func(yield func(split, error) bool) {
		for object, err := range s.own(ctx) {
			if err != nil {
				yield(split{}, err)
				return
			}
			s.run.objects.Add(1)
			s.run.objectBytes.Add(object.Size)
			for part, err := range s.decoder.splits(ctx, object) {
				if !yield(part, err) {
					return
				}
			}
		}
	}
}

// blame names the object in an error.
func (s *objectSource) blame(object store.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s: %w", s.store.URL(object.Key), err)
}
