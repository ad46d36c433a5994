package files

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/datasource"
	"lakefeed/batch/steps/internal/encode"
	"lakefeed/configs"
	"lakefeed/formats/rows"
)

// The values of writeMode.
const (
	truncateMode = "truncate"
	appendMode   = "append"
	nonConflict  = "nonConflict"
)

const (
	// Memory bounds the number of lanes. Each holds an upload's parts, and a group of text, a row group or a stripe.
	maxTextLanes, maxColumnarLanes = 3, 2
	// partsMemory bounds the bytes of all open uploads, each of which holds two parts.
	partsMemory = 64 * megabyte
)

// writer is a checked writer step.
type writer struct {
	datasource configs.Datasource
	format     encode.Format
	mode       string
	// modeByDefault is set in a sync whose script names no mode.
	modeByDefault bool

	// object starts the name of each new object, and suffix ends it. A random part comes between them.
	object, suffix string
	// scope is the key prefix of the old objects that mode deletes or checks for.
	scope string
	// exactName makes object the whole name of the one new object, and the only one in scope.
	exactName bool
	// isColumnar is set for Parquet and ORC. As in DataWorks, the random part of their names has underscores.
	isColumnar bool
	// replacesWindow is set when an appended flow.Window replaces its earlier copy. scope then covers only that copy.
	replacesWindow bool

	// oneFile keeps to a single object. Otherwise up to maxLanes objects are open at once.
	oneFile  bool
	maxLanes int
	// skipEmpty writes no object when there are no rows.
	skipEmpty bool
	// maxBytes is the size at which an object ends. partBytes is that of an upload's parts, or 0 for the store's own.
	maxBytes, partBytes int64
}

// NewWriter implements flow.NewWriter.
func NewWriter(setup *flow.Setup, step script.Step) flow.Writer {
	p := step.Parameter
	p.MarkUnused("envType", "fieldDelimiterOrigin")
	format := p.Get("fileFormat").Choice("text", fileFormats...)
	w := &writer{
		datasource: datasource.Store(setup, step),
		oneFile:    p.Get("writeSingleObject").Bool(false),
		isColumnar: format == "parquet" || format == "orc",
		skipEmpty:  !p.Get("generateEmptyFile").Bool(true),
	}
	w.exactName = w.oneFile && !w.isColumnar
	w.readNames(p)
	w.readFormat(setup, p, format)
	w.readSizes(setup, p)
	w.readMode(setup, p)
	return w
}

// NewLocalWriter returns a writer that replaces one file in a local folder.
func NewLocalWriter(folder, name string, format encode.Format) flow.Writer {
	return &writer{
		datasource: configs.Datasource{Type: "local", Root: folder},
		format:     format,
		mode:       truncateMode,
		object:     name,
		scope:      name,
		exactName:  true,
		oneFile:    true,
		maxLanes:   1,
		maxBytes:   math.MaxInt64,
	}
}

// readNames sets w.object and w.scope from "object". "path" overrides its folder, and "fileName" its last segment.
func (w *writer) readNames(p script.Value) {
	at := p.Get("object")
	w.object = strings.TrimLeft(at.Text(), "/")
	w.scope = w.object
	if path, name := p.Get("path"), p.Get("fileName"); !path.Blank() || !name.Blank() {
		cut := strings.LastIndexByte(w.object, '/') + 1
		folder := strings.Trim(cmp.Or(path.Text(), w.object[:cut]), "/")
		base := cmp.Or(name.Text(), w.object[cut:])
		if base == "" {
			name.Required("the start of the files' names")
			return
		}
		w.object = strings.TrimLeft(folder+"/"+base, "/")
		w.scope = w.object + "__"
		at = name
	}
	segments := strings.Split(w.object, "/")
	switch {
	// Under truncate, an empty prefix would be the whole store.
	case w.object == "":
		at.Fail("give the start of the objects' names, as in out/orders")
	case slices.Contains(segments, "..") || slices.Contains(segments, ".") ||
		slices.Contains(segments[:len(segments)-1], ""):
		at.Fail(`%q has an empty, "." or ".." step; is a parameter blank?`, w.object)
	case strings.ContainsAny(w.object, "*?"):
		at.Fail("%q has a wildcard, but a writer takes the start of a name", w.object)
	case w.exactName && strings.HasSuffix(w.object, "/"):
		at.Fail("with writeSingleObject, give the object's whole name")
	}
}

func (w *writer) readFormat(setup *flow.Setup, p script.Value, format string) {
	switch format {
	case "parquet":
		w.format, w.suffix = encode.NewParquet(setup, p)
	case "orc":
		w.format = encode.NewORC(setup, p)
	default:
		w.format = encode.NewText(setup, p, format)
	}
	w.maxLanes = maxTextLanes
	if w.isColumnar {
		w.maxLanes = maxColumnarLanes
		p.MarkUnused("fieldDelimiter", "lineDelimiter", "encoding", "header", "nullFormat",
			"byteEncoding", "guardFormulas")
	}
	if suffix := strings.TrimSpace(p.Get("suffix").Text()); suffix != "" {
		w.suffix = "." + strings.TrimPrefix(suffix, ".")
	}
}

func (w *writer) readSizes(setup *flow.Setup, p script.Value) {
	w.partBytes = p.Get("ossBlockSize").Int(0, 1, 2000) * megabyte
	switch {
	case w.datasource.Type == "local":
		p.MarkUnused("ossBlockSize")
	case w.partBytes >= 5*megabyte:
		w.maxLanes = max(1, min(w.maxLanes, int(partsMemory/(2*w.partBytes))))
	case w.partBytes > 0:
		setup.ScriptNotes.Addf("an ossBlockSize below 5 MB counts as 5 MB, the least that S3 takes")
	}
	w.maxBytes = p.Get("maxFileSize").Int(100_000, 1, 5<<20) * megabyte
	if w.oneFile {
		w.maxBytes = math.MaxInt64
		w.maxLanes = 1
		p.MarkUnused("maxFileSize")
	} else if w.maxBytes < 10*megabyte {
		w.maxBytes = 10 * megabyte
		setup.ScriptNotes.Addf("a maxFileSize below 10 MB counts as 10 MB, as in DataWorks")
	}
}

func (w *writer) readMode(setup *flow.Setup, p script.Value) {
	mode := p.Get("writeMode")
	defaultMode := appendMode
	if w.exactName {
		p.MarkUnused("suffix")
		defaultMode = nonConflict
		w.scope = w.object
		w.skipEmpty = true
	}
	w.mode = mode.Choice(defaultMode, truncateMode, appendMode, nonConflict)
	if w.exactName && w.mode == appendMode {
		mode.Fail("an object cannot be appended to: with writeSingleObject use truncate or nonConflict")
	}
	if setup.Shard.Partial() && w.exactName {
		p.Get("writeSingleObject").Fail("every shard would write the same object: with --shard, set it to false")
	} else if setup.Shard.Partial() && w.mode != appendMode {
		mode.Fail("under %s each shard would take the others' output for old data: "+
			"with --shard, use append and a fresh prefix", w.mode)
	}
}

// ListedColumns implements flow.ColumnListWriter.
func (w *writer) ListedColumns() int { return w.format.ListedColumns() }

func (w *writer) Open(ctx context.Context, r *flow.Run, from *rows.Schema) (flow.Sink, error) {
	encoder, err := w.format.Bind(from)
	if err != nil {
		return nil, err
	}
	to, err := r.OpenStore(ctx, w.datasource)
	if err != nil {
		return nil, fmt.Errorf("the writer's datasource: %w", err)
	}
	id := uuid.New()
	if window := r.Window(); window != nil && w.mode == appendMode {
		copy(id[:], window.Tag[:])
		w = w.replacingWindow(id)
	}
	s := newSink(ctx, w, to, encoder, id, r.Settings.Cores())
	input, readsFiles := flow.Untransformed(r.Input).(*source)
	if readsFiles && !w.exactName {
		input.isOutput = s.wrote
	}
	if err := s.checkOld(ctx, input); err != nil {
		return s, err
	}
	return s, s.saveAttempt(r)
}

// replacingWindow returns a copy of the writer whose scope is the objects of one window. The first half of id must be
// the window's tag.
func (w *writer) replacingWindow(id uuid.UUID) *writer {
	const firstHalf = len("01234567-89ab-cdef")
	own := *w
	own.replacesWindow = true
	own.scope = w.namePrefix() + w.spellID(id.String()[:firstHalf])
	return &own
}

// spellID formats a UUID, or the start of one, for an object's name.
func (w *writer) spellID(id string) string {
	if w.isColumnar {
		return strings.ReplaceAll(id, "-", "_")
	}
	return strings.ReplaceAll(id, "-", "")
}

// namePrefix returns the start of each new object's name, before its random part.
func (w *writer) namePrefix() string {
	// Spark and Hive skip a file whose name starts with an underscore.
	if strings.HasSuffix(w.object, "/") {
		return w.object + "part__"
	}
	return w.object + "__"
}
