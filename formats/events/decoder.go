package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/json/jsonscan"
)

// maxRetainedBytes is how much memory the table buffers may keep from one chunk to the next.
const maxRetainedBytes = 8 << 20

// Config sets up a Decoder.
type Config struct {
	// Format is one of the names that envelopes.NewReader takes.
	Format string
	// Schemas is needed for the Avro formats only.
	Schemas envelopes.SchemaSource
	// MaxRecordBytes rejects larger records. Zero means 16 MiB.
	MaxRecordBytes int
	// HaltOnMisfit halts a keyed table at a misfit, which is a well-formed change that the table cannot take. Otherwise
	// the record is rejected.
	HaltOnMisfit bool
	// MaxCells ends a Decode early, once it has made about that many cells. A null takes as much memory as a number,
	// so the size of the records does not bound that of their rows. Zero means no limit.
	MaxCells int
	// Names are the configured column names. Result.Matched reports each when a record first has it.
	Names []string
}

// Decoder turns records into rows. It serves one goroutine. It is cheap to make: its buffers grow with use.
type Decoder struct {
	config   Config
	reader   envelopes.Reader
	traits   envelopes.Traits
	sampler  sampler
	fastPath fastPath
	// buffersByName keeps each table's buffer from chunk to chunk, to reuse its memory.
	buffersByName map[string]*tableBuffer
	// unseenNames are the entries of Config.Names that no record has had yet.
	unseenNames []string

	// The state of the current chunk.
	chunk  Chunk
	tables Tables
	result Result
	// routes caches the answers of tables, by source ID.
	routes map[string]route
	// buffers are those of the tables that the chunk has reached, in that order.
	buffers []*tableBuffer
	// lastRoute is the route of the latest event. Its buffer is the one being written.
	lastRoute cachedRoute
	// cells is the count that Config.MaxCells limits.
	cells     int
	lookahead lookahead

	// The state of the current record, which is chunk.Records[index].
	index int
	event envelopes.Event
	// sourceID identifies the event's source: see appendSourceID.
	sourceID []byte
	// rewritten says that the event's rows differ from the record's text, so the fast path cannot learn from it.
	rewritten bool
	// listCells counts the cells of the lists and maps written so far.
	listCells int
	// schemaChanges are those that the values written so far need.
	schemaChanges []schemaChange
	scratch       scratch
}

// NewDecoder returns a decoder of the configured format.
func NewDecoder(config Config) (*Decoder, error) {
	config.MaxRecordBytes = cmp.Or(config.MaxRecordBytes, 16<<20)
	config.MaxCells = cmp.Or(config.MaxCells, math.MaxInt)
	reader, err := envelopes.NewReader(config.Format, config.Schemas)
	if err != nil {
		return nil, err
	}
	samplerReader, err := envelopes.NewReader(config.Format, config.Schemas)
	if err != nil {
		return nil, err
	}
	return &Decoder{
		config:        config,
		reader:        reader,
		traits:        reader.Traits(),
		sampler:       sampler{reader: samplerReader},
		buffersByName: map[string]*tableBuffer{},
		unseenNames:   slices.Clone(config.Names),
		routes:        map[string]route{},
	}, nil
}

// abortError wraps an error that ends Decode. An unwrapped error only rejects its record.
type abortError struct{ error }

// isRegistryError reports whether the schema registry failed. That ends Decode, as the record is not at fault.
func isRegistryError(err error) bool {
	_, ok := errors.AsType[*envelopes.RegistryError](err)
	return ok
}

// Decode turns one chunk into rows.
func (d *Decoder) Decode(chunk Chunk, tables Tables) (Result, error) {
	d.chunk = chunk
	d.tables = tables
	d.result = Result{}
	defer d.release()
	for d.index = 0; d.index < len(chunk.Records); d.index++ {
		err := d.decodeRecord()
		if err == nil {
			continue
		}
		if errors.Is(err, errFull) {
			break
		}
		if ended, ok := errors.AsType[abortError](err); ok {
			return Result{}, ended.error
		}
		if failed, ok := errors.AsType[*envelopes.RegistryError](err); ok {
			return Result{}, failed.Unwrap()
		}
		d.result.Rejects = append(d.result.Rejects, Reject{Record: d.index, Reason: err.Error()})
	}
	for _, t := range d.buffers {
		d.flush(t)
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
		part.Records = chunk.Records[:result.Records]
		chunk.Records = chunk.Records[result.Records:]
		chunk.From = part.Records[len(part.Records)-1].Offset + 1
		if err := visit(part, result); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) record() *Record { return &d.chunk.Records[d.index] }

func readEvent(reader envelopes.Reader, record *Record, e *envelopes.Event) error {
	e.Reset()
	if record.Value == nil {
		e.Op = envelopes.Tombstone
		return nil
	}
	return reader.Read(record.Value, e)
}

func (d *Decoder) checkSize() error {
	if size := len(d.record().Key) + len(d.record().Value); size > d.config.MaxRecordBytes {
		return fmt.Errorf("the record has %d bytes, and maxRecordSize allows %d; raise it",
			size, d.config.MaxRecordBytes)
	}
	return nil
}

// decodeRecord applies the current record. An ordinary error is the reason to reject it.
func (d *Decoder) decodeRecord() error {
	e := &d.event
	d.rewritten = false
	// A record with a defect is still routed if possible, because its table may have to halt.
	defect := d.checkSize()
	err := readEvent(d.reader, d.record(), e)
	switch {
	case err != nil && isRegistryError(err):
		return err
	case err != nil:
		defect = cmp.Or(defect, err)
		if !d.assignSourceIfValidJSON(err) {
			return defect
		}
	case e.Op == envelopes.None:
		return nil
	case e.Op == envelopes.Tombstone && d.traits.Changes:
		mustApply, err := d.resolveTombstone()
		if !mustApply {
			return err
		}
	}

	to, err := d.route()
	if err != nil {
		return err
	}
	t := to.buffer
	switch offset := d.record().Offset; {
	case t == nil || t.halted || offset < t.table.Applied:
		return nil
	case to.blocked != nil:
		d.halt(t, Halt{Err: to.blocked})
		return nil
	case t.table.Stop != nil && offset >= t.table.Stop.Offset:
		d.halt(t, *t.table.Stop)
		return nil
	case defect != nil:
		return d.haltOrReject(t, defect)
	case d.isFull(t, 0):
		return errFull
	}

	length := t.len()
	if err := d.apply(t); err != nil {
		return d.haltOrReject(t, err)
	}
	if t.len() > length {
		d.applyFastPath(t)
		d.cells += (t.len()-length)*t.width + d.listCells
	}
	return nil
}

// assignSourceIfValidJSON handles a record that failed to parse. Valid JSON that only exceeds the parser's limits is a
// real row, so its table may have to halt. Such a change event gets the topic's source, if the topic has just one. The
// result says whether the record can be routed.
func (d *Decoder) assignSourceIfValidJSON(parseErr error) bool {
	_, isJSONError := errors.AsType[*jsonscan.Error](parseErr)
	if !isJSONError || !json.Valid(d.record().Value) {
		return false
	}
	if !d.traits.Changes {
		return true
	}
	sources := d.topicSources()
	if len(sources) != 1 {
		return false
	}
	d.setSource(sources[0])
	return true
}

// haltOrReject deals with a record that the table cannot take. It halts the table, or returns the reason to reject.
func (d *Decoder) haltOrReject(t *tableBuffer, err error) error {
	switch {
	case isRegistryError(err), errors.Is(err, errFull):
		return err
	case errors.Is(err, ErrIncompatible):
		d.halt(t, Halt{Err: err})
	case !d.traits.Changes && errors.Is(err, errNoKey):
		return err // a plain row without a key updates no row, so rejecting it leaves none stale
	case d.config.HaltOnMisfit && d.isKeyed(t):
		d.halt(t, Halt{Err: err, Misfit: true})
	default:
		return err
	}
	return nil
}

// isKeyed reports whether the table has a key, or would get one from this record.
func (d *Decoder) isKeyed(t *tableBuffer) bool {
	switch {
	case t.options.Mode == ChangeLog:
		return false
	case len(t.options.Key) > 0:
		return true
	case t.table.Schema != nil:
		return len(t.table.Schema.Key) > 0
	}
	return d.isChangeEvent(t) && (len(d.record().Key) > 0 || d.event.KeyNames.Len() > 0)
}

// halt stops a table at the current record.
func (d *Decoder) halt(t *tableBuffer, halt Halt) {
	halt.Table = t.table
	halt.Offset = d.record().Offset
	if d.completesKeyChange(t) && !IsWhole(&d.event, d.traits) {
		// Take the delete back too: on a retry, the insert needs the old row's unchanged values.
		halt.Offset = t.pending.Offsets[t.len()-1]
		t.rollBack(t.len() - 1)
	}
	t.halted = true
	d.result.Halts = append(d.result.Halts, halt)
}

// release drops all references to the chunk, and keeps some buffers' memory for the next.
func (d *Decoder) release() {
	for _, t := range d.buffers {
		t.rollBack(0)
		t.table = nil
	}
	d.trimBuffers()
	clear(d.routes)
	clear(d.buffers)
	clear(d.event.Rows[:cap(d.event.Rows)])
	d.event.Reset()
	d.reader.Release()
	d.sampler.release()
	d.fastPath.parser.Release()
	d.fastPath.grid.Release()
	d.chunk = Chunk{}
	d.tables = nil
	d.result = Result{}
	d.buffers = d.buffers[:0]
	d.lastRoute = cachedRoute{sourceID: d.lastRoute.sourceID}
	d.cells = 0
	d.lookahead = lookahead{}
}

// trimBuffers frees the buffers beyond maxRetainedBytes. It visits them in name order, so that every run frees the same
// ones.
func (d *Decoder) trimBuffers() {
	total := 0
	for _, t := range d.buffersByName {
		total += t.memoryBytes()
	}
	if total <= maxRetainedBytes {
		return
	}
	retained := 0
	for _, name := range slices.Sorted(maps.Keys(d.buffersByName)) {
		size := d.buffersByName[name].memoryBytes()
		if retained+size > maxRetainedBytes {
			delete(d.buffersByName, name)
		} else {
			retained += size
		}
	}
}
