package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const defaultTableTemplate = "{database}.{table}"

// syncTarget is a writer whose destination has placeholders, which each table fills.
type syncTarget interface {
	writer
	checkTemplate(p script.Value)
	// forTable also settles a mode that the script leaves out: the old rows go if all are read.
	forTable(names *strings.Replacer, allRows bool) (syncTarget, error)
	destination() string
	// home is the store, and the folder in it, above all tables.
	home() (configs.Datasource, string)
	// identity differs between writers whose output does.
	identity() string

	// watch saves what settle needs before the sink can leave anything behind.
	watch(to sink, save func(attempt) error) (sink, error)
	// settle keeps an attempt whose end is not known from doubling rows: it removes them, or finds that all have landed.
	settle(ctx context.Context, r *run, home store.Store, last attempt) (landed bool, err error)
}

// attempt is a table's copy that may have added rows.
type attempt struct {
	// Objects starts the key of each of its objects.
	Objects string `json:"objects,omitempty"`
	// A copy of Rows rows, begun At a time, was about to commit on top of the snapshot After.
	Rows  int64     `json:"rows,omitempty"`
	At    time.Time `json:"at,omitzero"`
	After string    `json:"after,omitempty"`
}

func checkPlaceholders(at script.Value, template, example string) {
	if rest := strings.NewReplacer("{database}", "", "{schema}", "", "{table}", "").Replace(template); strings.ContainsAny(rest, "{}") {
		at.Fail("%q has an unknown placeholder; use {database}, {schema} or {table}", template)
	} else if !strings.Contains(template, "{table}") {
		at.Fail("each of the reader's tables needs a place of its own, as in %q", example)
	}
}

func refuseShared(p script.Value, names ...string) {
	for _, name := range names {
		if v := p.Get(name); !isAll(v) {
			v.Fail("each of the reader's tables has its own columns and key, so leave this out")
		}
	}
}

func (o *objectWriter) checkTemplate(p script.Value) {
	const example = "shop/{table}/part"
	at := p.Get("object")
	if !p.Get("path").Blank() {
		at = p.Get("path")
	}
	checkPlaceholders(at, o.object, example)
	// Under truncate, the prefix of the table order would cover the table orders.
	if _, after, found := strings.Cut(o.object, "{table}"); found && !o.exact && !strings.Contains(after, "/") {
		at.Fail("each table needs a folder of its own, as in %q", example)
	}
	refuseShared(p, "column", "parquetSchema", "header")
	o.modeByDefault = p.Get("writeMode").Blank()
}

func (o *objectWriter) forTable(names *strings.Replacer, allRows bool) (syncTarget, error) {
	own := *o
	own.object, own.scope = names.Replace(o.object), names.Replace(o.scope)
	if o.modeByDefault && allRows {
		own.mode = truncate
	}
	return &own, nil
}

func (o *objectWriter) destination() string { return o.object }

func (o *objectWriter) home() (configs.Datasource, string) {
	fixed, _, _ := strings.Cut(o.object, "{")
	return o.datasource, fixed[:strings.LastIndexByte(fixed, '/')+1]
}

func (o *objectWriter) identity() string {
	return fmt.Sprintf("%q %q %s", o.object, o.suffix, o.mode)
}

func (o *objectWriter) watch(to sink, save func(attempt) error) (sink, error) {
	switch {
	case o.mode == truncate:
		return to, nil
	case o.exact:
		return to, save(attempt{Objects: o.object})
	}
	return to, save(attempt{Objects: o.stem() + to.(*objectSink).id})
}

func (o *objectWriter) settle(ctx context.Context, _ *run, home store.Store, last attempt) (bool, error) {
	if !strings.HasPrefix(last.Objects, o.object) {
		return false, nil
	}
	for object, err := range home.List(ctx, last.Objects) {
		// An object with the exact name appears only when it is whole.
		if err == nil && o.exact {
			return object.Key == o.object, nil
		}
		if err == nil {
			err = home.Delete(ctx, object.Key)
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (t *tableWriter) checkTemplate(p script.Value) {
	t.template, t.modeByDefault = cmp.Or(p.Get("table").Text(), defaultTableTemplate), p.Get("writeMode").Blank()
	checkPlaceholders(p.Get("table"), t.template, "shop.{table}")
	refuseShared(p, "column", "key")
}

func (t *tableWriter) forTable(names *strings.Replacer, allRows bool) (_ syncTarget, err error) {
	own, template := *t, t.template
	// A dot in a table's name must not start a database's.
	if !strings.Contains(template, ".") {
		template = lake.DefaultDatabase + "." + template
	}
	if own.allRows = allRows; t.modeByDefault && allRows {
		own.mode = overwrite
	}
	own.name, err = lake.ParseName(names.Replace(template))
	return &own, err
}

// withOwnKey returns the writer for a synced table, which needs the source's key even if it exists.
func (t *tableWriter) withOwnKey(r *run, from *rows.Schema) *tableWriter {
	own := *t
	if own.key = sourceKey(r, from, from.Fields); len(own.key) > 0 || t.mode == overwrite {
		return &own
	}
	// Without a key, only replacing all rows does what upsert would.
	if own.mode = appendMode; t.mode == upsert && t.allRows {
		own.mode = overwrite
	} else if r.windowed() == nil {
		r.notes = append(r.notes, "it has no key, so its rows are added to any that the table has")
	}
	return &own
}

func (t *tableWriter) destination() string { return t.name.String() }

func (t *tableWriter) home() (configs.Datasource, string) { return t.warehouse, "" }

func (t *tableWriter) identity() string {
	identity := fmt.Sprintf("%s %q %s", t.format, t.template, t.mode)
	if len(t.partition) > 0 {
		identity += fmt.Sprintf(" %q", t.partition)
	}
	return identity
}

func (t *tableWriter) watch(to sink, save func(attempt) error) (sink, error) {
	if s := to.(*tableSink); s.mode != overwrite && len(s.mapping.to.Key) == 0 {
		// Snapshots have their time in milliseconds, and Hudi's is that of the first write.
		return &appendingSink{tableSink: s, save: save, began: time.Now().Truncate(time.Millisecond)}, nil
	}
	return to, nil
}

// appendingSink is a table in which a second commit of the same rows would double them.
type appendingSink struct {
	*tableSink
	save  func(attempt) error
	began time.Time
	rows  int64
}

func (s *appendingSink) write(c *chunk) error {
	s.rows += int64(c.batch.Len)
	return s.tableSink.write(c)
}

func (s *appendingSink) commit() (Output, error) {
	if err := s.save(attempt{Rows: s.rows, At: s.began, After: currentSnapshot(s.table)}); err != nil {
		return Output{}, err
	}
	return s.tableSink.commit()
}

func (t *tableWriter) settle(ctx context.Context, r *run, home store.Store, last attempt) (bool, error) {
	table := r.options.OpenWarehouse[t.format](home, configs.Lake{Hudi: t.hudi}).Table(t.name)
	if state, err := table.Load(ctx); err != nil || state.Schema == nil {
		return false, err
	}
	return slices.ContainsFunc(table.Describe().Snapshots, func(s lake.Snapshot) bool {
		return s.ID != last.After && !s.Time.Before(last.At) && s.AddedRows == last.Rows
	}), nil
}
