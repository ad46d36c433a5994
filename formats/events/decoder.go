package events

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"lakefeed/formats/envelopes"
)

// keptColumnBytes is how much memory the columns of idle tables may hold between chunks.
const keptColumnBytes = 8 << 20

// Config sets up a Decoder.
type Config struct {
	Format  string
	Schemas envelopes.SchemaSource
	// MaxRecordBytes rejects larger records. Zero means 16 MiB.
	MaxRecordBytes int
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
	// owners gives the source whose name a topic's name ends with. Its tombstones go there.
	owners map[string]Source

	// The rest holds for one chunk.
	chunk  Chunk
	tables Tables
	result Result
	// routes leads from a source's names to its target, which is nil for a dropped source.
	routes  map[string]*target
	targets []*target
	source  []byte
	last    struct {
		source []byte
		target *target
		known  bool
	}

	// And this for one record.
	index   int
	event   envelopes.Event
	growth  []growth
	scratch scratch
}

// NewDecoder returns a decoder of the configured format.
func NewDecoder(config Config) (*Decoder, error) {
	config.MaxRecordBytes = cmp.Or(config.MaxRecordBytes, 16<<20)
	reader, err := envelopes.NewReader(config.Format, config.Schemas)
	if err != nil {
		return nil, err
	}
	d := &Decoder{config: config, reader: reader, traits: reader.Traits(), idle: map[string]*target{}, owners: map[string]Source{}, routes: map[string]*target{}}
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
	return d.result, nil
}

func (d *Decoder) record() *Record { return &d.chunk.Records[d.index] }

func (d *Decoder) read(with envelopes.Reader, record *Record, e *envelopes.Event) error {
	if e.Reset(); record.Value == nil {
		e.Op = envelopes.Tombstone
		return nil
	}
	if size := len(record.Key) + len(record.Value); size > d.config.MaxRecordBytes {
		return fmt.Errorf("the record has %d bytes, and maxRecordSize allows %d", size, d.config.MaxRecordBytes)
	}
	return with.Read(record.Value, e)
}

func (d *Decoder) decodeRecord() error {
	e := &d.event
	if err := d.read(d.reader, d.record(), e); err != nil || e.Op == envelopes.None {
		return err
	}
	if e.Op == envelopes.Tombstone && d.traits.Changes && !d.adoptTombstone() {
		return nil
	}
	t, err := d.route()
	if t == nil || t.halted || d.record().Offset < t.table.Applied {
		return err
	}
	length := t.len()
	if err = d.apply(t); err == nil && t.len() > length {
		d.applyLikeRecords(t)
	} else if errors.Is(err, ErrIncompatible) {
		t.halted, d.result.Halts = true, append(d.result.Halts, Halt{Table: t.table, Offset: d.record().Offset, Err: err})
		return nil
	}
	return err
}

// adoptTombstone gives a Debezium tombstone its source, unless the record before
// has deleted the row. Compaction can leave the tombstone alone.
func (d *Decoder) adoptTombstone() bool {
	key := d.record().Key
	if key == nil || !d.traits.Placeholders || d.index > 0 && d.lastDeleted(key) {
		return false
	}
	owner, known := d.owners[d.chunk.Topic]
	d.event.Database, d.event.Schema, d.event.Table = []byte(owner.Database), []byte(owner.Schema), []byte(owner.Table)
	return known
}

func (d *Decoder) lastDeleted(key []byte) bool {
	before := &d.chunk.Records[d.index-1]
	return d.last.target != nil && d.last.target.deletedAt == before.Offset && string(before.Key) == string(key)
}

func appendSource(dst []byte, e *envelopes.Event) []byte {
	return append(append(append(append(append(dst, e.Database...), 0), e.Schema...), 0), e.Table...)
}

func (d *Decoder) route() (*target, error) {
	e := &d.event
	d.source = appendSource(d.source[:0], e)
	if d.last.known && string(d.source) == string(d.last.source) {
		return d.last.target, nil
	}
	t, known := d.routes[string(d.source)]
	if !known {
		source := Source{string(e.Database), string(e.Schema), string(e.Table)}
		table, err := d.tables.Route(source)
		if _, refused := errors.AsType[*Refusal](err); refused {
			return nil, err
		} else if err != nil {
			return nil, abort{err}
		}
		if source.Table != "" && strings.HasSuffix(d.chunk.Topic, "."+cmp.Or(source.Schema, source.Database)+"."+source.Table) {
			d.owners[d.chunk.Topic] = source
		}
		t = d.targetOf(table)
		d.routes[string(d.source)] = t
	}
	d.last.source, d.last.target, d.last.known = append(d.last.source[:0], d.source...), t, true
	return t, nil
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
		t = &target{options: table.Options}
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
	d.chunk, d.tables, d.result, d.targets, d.last.target, d.last.known = Chunk{}, nil, Result{}, d.targets[:0], nil, false
}
