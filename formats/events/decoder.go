package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// keptColumnBytes is how much memory the columns of idle tables may hold between chunks.
const keptColumnBytes = 8 << 20

// Config sets up a Decoder.
type Config struct {
	Format  string
	Schemas envelopes.SchemaSource
	// MaxRecordBytes rejects larger records. Zero means 16 MiB.
	MaxRecordBytes int
	// HaltOnMisfit halts a keyed table at a well-formed change that it cannot take, in place of rejecting it.
	HaltOnMisfit bool
	// MaxCells ends a Decode early, once it has made about so many cells. A null takes as much memory as a number,
	// so the size of the records does not bound that of their rows. Zero means no limit.
	MaxCells int
	// Names are the configured column names to look out for in the records.
	Names []string
}

// Decoder turns records into rows. It serves one goroutine.
type Decoder struct {
	config Config
	reader envelopes.Reader
	traits envelopes.Traits
	survey survey
	like   likeRecords
	// idle keeps, by table name, the columns of earlier chunks for their memory.
	idle map[string]*target
	// unmatched are the configured names that no record has had yet.
	unmatched []string

	// The rest holds for one chunk.
	chunk  Chunk
	tables Tables
	result Result
	// routes is by a source's names.
	routes  map[string]route
	targets []*target
	source  []byte
	last    struct {
		source []byte
		route
		known bool
	}
	cells     int
	lookahead lookahead

	// And this for one record.
	index int
	event envelopes.Event
	// rewritten says that the event's rows are no longer as the record has them.
	rewritten bool
	// listCells counts the cells of the lists and maps written so far.
	listCells int
	growth    []growth
	scratch   scratch
}

// route is where a source's events go. The target is nil for a dropped source.
type route struct {
	target  *target
	blocked error
}

// NewDecoder returns a decoder of the configured format.
func NewDecoder(config Config) (*Decoder, error) {
	config.MaxRecordBytes = cmp.Or(config.MaxRecordBytes, 16<<20)
	config.MaxCells = cmp.Or(config.MaxCells, math.MaxInt)
	reader, err := envelopes.NewReader(config.Format, config.Schemas)
	if err != nil {
		return nil, err
	}
	d := &Decoder{
		config: config, reader: reader, traits: reader.Traits(), unmatched: slices.Clone(config.Names),
		idle: map[string]*target{}, routes: map[string]route{},
	}
	d.survey.reader, err = envelopes.NewReader(config.Format, config.Schemas)
	return d, err
}

// abort carries an error that ends Decode, through code whose other errors reject a record.
type abort struct{ error }

// Decode turns one chunk into rows.
func (d *Decoder) Decode(chunk Chunk, tables Tables) (Result, error) {
	d.chunk, d.tables, d.result = chunk, tables, Result{}
	defer d.release()
	for d.index = 0; d.index < len(chunk.Records); d.index++ {
		err := d.decodeRecord()
		if err == nil {
			continue
		}
		if errors.Is(err, errFull) {
			break
		}
		if ended, ok := errors.AsType[abort](err); ok {
			return Result{}, ended.error
		}
		if interrupted, ok := errors.AsType[*envelopes.Interruption](err); ok {
			return Result{}, interrupted.Unwrap()
		}
		d.result.Rejects = append(d.result.Rejects, Reject{Record: d.index, Reason: err.Error()})
	}
	for _, t := range d.targets {
		d.endRun(t)
	}
	d.result.Records = d.index
	return d.result, nil
}

// DecodeAll decodes a chunk in as many parts as Config.MaxCells calls for, and visits each with its result.
func (d *Decoder) DecodeAll(chunk Chunk, tables Tables, visit func(Chunk, Result) error) error {
	for len(chunk.Records) > 0 {
		result, err := d.Decode(chunk, tables)
		if err != nil {
			return err
		}
		part := chunk
		part.Records, chunk.Records = chunk.Records[:result.Records], chunk.Records[result.Records:]
		chunk.From = part.Records[len(part.Records)-1].Offset + 1
		if err := visit(part, result); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) record() *Record { return &d.chunk.Records[d.index] }

func (d *Decoder) read(with envelopes.Reader, record *Record, e *envelopes.Event) error {
	e.Reset()
	if record.Value == nil {
		e.Op = envelopes.Tombstone
		return nil
	}
	return with.Read(record.Value, e)
}

func (d *Decoder) checkSize() error {
	if size := len(d.record().Key) + len(d.record().Value); size > d.config.MaxRecordBytes {
		return fmt.Errorf("the record has %d bytes, and maxRecordSize allows %d; raise it", size, d.config.MaxRecordBytes)
	}
	return nil
}

func (d *Decoder) decodeRecord() error {
	e := &d.event
	d.rewritten = false
	// A record that is refused here is still led to its table if possible, because that table may have to halt.
	refused := d.checkSize()
	if err := d.read(d.reader, d.record(), e); err != nil {
		if _, interrupted := errors.AsType[*envelopes.Interruption](err); interrupted {
			return err
		}
		refused = cmp.Or(refused, err)
		if !d.adoptWellFormed(err) {
			return refused
		}
	} else if e.Op == envelopes.None {
		return nil
	} else if e.Op == envelopes.Tombstone && d.traits.Changes {
		if adopted, err := d.adoptTombstone(); !adopted {
			return err
		}
	}

	to, err := d.route()
	t := to.target
	switch offset := d.record().Offset; {
	case t == nil || t.halted || offset < t.table.Applied:
		return err
	case to.blocked != nil:
		d.halt(t, Halt{Err: to.blocked})
		return nil
	case t.table.Stop != nil && offset >= t.table.Stop.Offset:
		d.halt(t, *t.table.Stop)
		return nil
	case refused != nil:
		return d.refuse(t, refused)
	case d.isFull(t, 0):
		return errFull
	}

	length := t.len()
	if err := d.apply(t); err != nil {
		return d.refuse(t, err)
	}
	if t.len() > length {
		d.applyFastPath(t)
		d.cells += (t.len()-length)*t.width + d.listCells
	}
	return nil
}

// adoptWellFormed gives the topic's only source to a record that is JSON, but beyond the parser's limits.
func (d *Decoder) adoptWellFormed(err error) bool {
	if _, ofJSON := errors.AsType[*jsonscan.Error](err); !ofJSON || !json.Valid(d.record().Value) {
		return false
	}
	if !d.traits.Changes {
		return true
	}
	sources := d.topicSources()
	if len(sources) == 1 {
		d.setSource(sources[0])
	}
	return len(sources) == 1
}

// refuse halts the table at a record that it cannot take, or else returns the reason to reject the record.
func (d *Decoder) refuse(t *target, err error) error {
	_, interrupted := errors.AsType[*envelopes.Interruption](err)
	switch {
	case interrupted, errors.Is(err, errFull):
		return err
	case errors.Is(err, ErrIncompatible):
		d.halt(t, Halt{Err: err})
	case !d.traits.Changes && errors.Is(err, errNoKey):
		return err // it is about no row, so none goes stale
	case d.config.HaltOnMisfit && d.mirrors(t):
		d.halt(t, Halt{Err: err, Misfit: true})
	default:
		return err
	}
	return nil
}

// mirrors reports whether the table has a key, or would get one from this record.
func (d *Decoder) mirrors(t *target) bool {
	switch {
	case t.options.Mode == ChangeLog:
		return false
	case len(t.options.Key) > 0:
		return true
	case t.table.Schema != nil:
		return len(t.table.Schema.Key) > 0
	}
	return d.isChange(t) && (len(d.record().Key) > 0 || d.event.KeyNames.Len() > 0)
}

func (d *Decoder) halt(t *target, halt Halt) {
	halt.Table, halt.Offset = t.table, d.record().Offset
	if d.endsKeyChange(t) && !IsWhole(&d.event, d.traits) {
		// The old row must stay, because the insert will need its values.
		halt.Offset = t.run.Offsets[t.len()-1]
		t.rollBack(t.len() - 1)
	}
	t.halted = true
	d.result.Halts = append(d.result.Halts, halt)
}

func appendSource(dst []byte, e *envelopes.Event) []byte {
	for _, part := range [][]byte{e.Server, e.Database, e.Schema, e.Table} {
		dst = append(append(dst, part...), 0)
	}
	return dst
}

func (d *Decoder) setSource(source Source) {
	e := &d.event
	e.Server, e.Database = []byte(source.Server), []byte(source.Database)
	e.Schema, e.Table = []byte(source.Schema), []byte(source.Table)
}

// SourceOf returns the source that an event names.
func SourceOf(e *envelopes.Event) Source {
	return Source{string(e.Server), string(e.Database), string(e.Schema), string(e.Table)}
}

func (d *Decoder) route() (route, error) {
	d.source = appendSource(d.source[:0], &d.event)
	if d.last.known && string(d.source) == string(d.last.source) {
		return d.last.route, nil
	}
	to, known := d.routes[string(d.source)]
	if !known {
		source := SourceOf(&d.event)
		named := !d.traits.Changes || d.event.Op != envelopes.Tombstone && d.event.Op != envelopes.None
		if named && !slices.Contains(d.result.Sources, source) {
			d.result.Sources = append(d.result.Sources, source)
		}
		table, err := d.tables.Route(source)
		if _, refused := errors.AsType[*Refusal](err); refused {
			return route{}, err
		}
		if blocked, ok := errors.AsType[*Blocked](err); ok {
			table, to.blocked = blocked.Table, blocked.Err
		} else if err != nil {
			return route{}, abort{err}
		}
		to.target = d.targetOf(table)
		d.routes[string(d.source)] = to
	}
	d.last.source, d.last.route, d.last.known = append(d.last.source[:0], d.source...), to, true
	return to, nil
}

func (d *Decoder) targetOf(table *Table) *target {
	if table == nil {
		return nil
	}
	t := d.idle[table.Name]
	if t != nil && t.table == table {
		return t
	}
	if t == nil || t.table != nil || t.schema != table.Schema || t.options != table.Options {
		t = &target{options: table.Options, hasPaths: table.Options.hasPaths()}
	}
	t.begin(table)
	d.idle[table.Name], d.targets = t, append(d.targets, t)
	return t
}

// release lets go of the chunk, and keeps some columns' memory for the next.
func (d *Decoder) release() {
	for _, t := range d.targets {
		t.rollBack(0)
		t.table = nil
	}
	kept := 0
	for name, t := range d.idle {
		if size := t.capacity(); kept+size > keptColumnBytes {
			delete(d.idle, name)
		} else {
			kept += size
		}
	}
	clear(d.routes)
	clear(d.targets)
	clear(d.event.Rows[:cap(d.event.Rows)])
	d.event.Reset()
	d.reader.Release()
	d.survey.release()
	d.like.parser.Release()
	d.like.grid.Release()
	d.chunk, d.tables, d.result, d.targets = Chunk{}, nil, Result{}, d.targets[:0]
	d.last.route, d.last.known = route{}, false
	d.cells, d.lookahead = 0, lookahead{}
}
