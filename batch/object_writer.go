package batch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/formats/rows"
)

const (
	truncate    = "truncate"
	appendMode  = "append"
	nonConflict = "nonConflict"

	megabyte = 1 << 20
	// partsMemory is for the open uploads, of which each holds two parts.
	partsMemory = 64 * megabyte
)

// objectWriter is an oss, s3 or cos writer step.
type objectWriter struct {
	datasource configs.Datasource
	mode       string
	// modeByDefault is set in a sync whose script names no mode.
	modeByDefault bool
	// object starts the name of each new object, and scope that of each old one that mode concerns.
	object, scope string
	suffix        string
	// replacesWindow is set when an appended window takes the place of its earlier copy, which is then the scope.
	replacesWindow bool
	// exact makes object the whole name, and the only one in scope.
	exact bool
	// oneFile keeps to a single object, and lanes is otherwise how many may be open.
	oneFile bool
	lanes   int
	// hadoopNames spells the random part of names with underscores.
	hadoopNames bool
	// skipEmpty writes no object when there are no rows.
	skipEmpty           bool
	maxBytes, partBytes int64
	format              outputFormat
}

// outputFormat is a way to write objects.
type outputFormat interface {
	// bind fits the format to the reader's columns.
	bind(from *rows.Schema) (encoder, error)
}

// encoder writes the rows of one schema.
type encoder interface {
	prepare(c *chunk) error
	// groupBytes is how much memory of chunks a file takes at a time.
	groupBytes() int64
	// newFile returns nil if the format cannot be written without knowing its columns.
	newFile(out io.Writer, name string) (file, error)
}

// file is an object's content in the making.
type file interface {
	// write takes chunks until the file has maxBytes, and returns the rest.
	write(chunks []*chunk, maxBytes int64) (rest []*chunk, err error)
	close() error
}

func (j *Job) newObjectWriter(step script.Step) writer {
	p := step.Parameter
	p.Unused("envType", "fieldDelimiterOrigin")
	format := p.Get("fileFormat").Choice("text", fileFormats...)
	single, mode := p.Get("writeSingleObject"), p.Get("writeMode")
	o := &objectWriter{
		datasource: j.readDatasource(step), oneFile: single.Bool(false), hadoopNames: format == "parquet" || format == "orc",
		lanes:     textLanes,
		mode:      mode.Choice("", truncate, appendMode, nonConflict),
		skipEmpty: !p.Get("generateEmptyFile").Bool(true),
		maxBytes:  p.Get("maxFileSize").Int(100_000, 1, 5<<20) * megabyte,
		partBytes: p.Get("ossBlockSize").Int(0, 1, 2000) * megabyte,
	}
	o.exact = o.oneFile && !o.hadoopNames
	o.readNames(p)
	var extension string
	switch format {
	case "parquet":
		o.format, extension = j.newParquetOutput(p)
	case "orc":
		o.format = j.newORCOutput(p)
	default:
		o.format = j.newTextOutput(p, format)
	}
	if o.hadoopNames {
		o.lanes = columnarLanes
		p.Unused("fieldDelimiter", "lineDelimiter", "encoding", "header", "nullFormat", "byteEncoding", "guardFormulas")
	}
	if o.suffix = strings.TrimSpace(p.Get("suffix").Text()); o.suffix != "" && o.suffix[0] != '.' {
		o.suffix = "." + o.suffix
	}
	o.suffix = cmp.Or(o.suffix, extension)

	switch {
	case o.datasource.Type == "local":
		p.Unused("ossBlockSize")
	case o.partBytes >= 5*megabyte:
		o.lanes = max(1, min(o.lanes, int(partsMemory/(2*o.partBytes))))
	case o.partBytes > 0:
		j.notef("an ossBlockSize below 5 MB counts as 5 MB, the least that S3 takes")
	}
	if o.oneFile {
		o.maxBytes, o.lanes = math.MaxInt64, 1
		p.Unused("maxFileSize")
	} else if o.maxBytes < 10*megabyte {
		o.maxBytes = 10 * megabyte
		j.notef("a maxFileSize below 10 MB counts as 10 MB, as in DataWorks")
	}
	if o.exact {
		p.Unused("suffix")
		o.scope = o.object
		o.mode, o.skipEmpty = cmp.Or(o.mode, nonConflict), true
		if o.mode == appendMode {
			mode.Fail("an object cannot be appended to: with writeSingleObject use truncate or nonConflict")
		}
	}
	o.mode = cmp.Or(o.mode, appendMode)
	if j.options.Shard.Partial() && o.exact {
		single.Fail("every shard would write the same object: with --shard, set it to false")
	} else if j.options.Shard.Partial() && o.mode != appendMode {
		mode.Fail("under %s each shard would take the others' output for old data: with --shard, use append and a fresh prefix", o.mode)
	}
	return o
}

func (o *objectWriter) readNames(p script.Value) {
	at, path, name := p.Get("object"), p.Get("path"), p.Get("fileName")
	o.object = strings.TrimLeft(at.Text(), "/")
	o.scope = o.object
	if !path.Blank() || !name.Blank() {
		cut := strings.LastIndexByte(o.object, '/') + 1
		folder := strings.Trim(cmp.Or(path.Text(), o.object[:cut]), "/")
		base := cmp.Or(name.Text(), o.object[cut:])
		if at = name; base == "" {
			name.Required("the start of the files' names")
			return
		}
		o.object = strings.TrimLeft(folder+"/"+base, "/")
		o.scope = o.object + "__"
	}
	switch steps := strings.Split(o.object, "/"); {
	// Under truncate, an empty prefix would be the whole store.
	case o.object == "":
		at.Fail("give the start of the objects' names, as in out/orders")
	case slices.Contains(steps, "..") || slices.Contains(steps, ".") || slices.Contains(steps[:len(steps)-1], ""):
		at.Fail(`%q has an empty, "." or ".." step; is a parameter blank?`, o.object)
	case strings.ContainsAny(o.object, "*?"):
		at.Fail("%q has a wildcard, but a writer takes the start of a name", o.object)
	case o.exact && strings.HasSuffix(o.object, "/"):
		at.Fail("with writeSingleObject, give the object's whole name")
	}
}

func (o *objectWriter) open(ctx context.Context, r *run, from *rows.Schema) (sink, error) {
	encoder, err := o.format.bind(from)
	if err != nil {
		return nil, err
	}
	to, err := r.options.OpenStore(ctx, o.datasource)
	if err != nil {
		return nil, fmt.Errorf("the writer's datasource: %w", err)
	}
	random := uuid.New()
	if window := r.windowed(); window != nil && o.mode == appendMode {
		tag := window.windowTag()
		copy(random[:], tag[:])
		o = o.replacingWindow(random)
	}
	id := o.spellID(random.String())
	s := newObjectSink(ctx, o, to, encoder, id[:len(id)-laneDigits], r.settings.cores())
	if !o.exact {
		r.ownKey = s.wrote
	}
	if s.deletesOld() {
		if s.oldAtStart, err = s.fingerprintOld(ctx); err != nil {
			return s, err
		}
	}
	if o.mode == truncate {
		return s, s.checkTruncate(ctx, r.input)
	}
	return s, s.checkConflict(ctx)
}

// replacingWindow returns the writer whose scope is the objects with the tag in the first half of id.
func (o *objectWriter) replacingWindow(id uuid.UUID) *objectWriter {
	const firstHalf = len("01234567-89ab-cdef")
	own := *o
	own.replacesWindow = true
	own.scope = o.stem() + o.spellID(id.String()[:firstHalf])
	return &own
}

func (o *objectWriter) spellID(id string) string {
	if o.hadoopNames {
		return strings.ReplaceAll(id, "-", "_")
	}
	return strings.ReplaceAll(id, "-", "")
}

// stem starts the name of each new object, before its random part.
func (o *objectWriter) stem() string {
	// Spark and Hive skip a file whose name starts with an underscore.
	if strings.HasSuffix(o.object, "/") {
		return o.object + "part__"
	}
	return o.object + "__"
}
