package iceberg_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	iceberggo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/laketest"
)

// journal is a catalog's state, as numbered entries in the store, so that the suite's faults reach its commits too.
type journal struct{ store.Store }

func (j journal) folder(name lake.Name) string { return "catalog/" + name.String() + "/" }

func (j journal) last(ctx context.Context, name lake.Name) (count int, entry []byte, err error) {
	var key string
	for object, err := range j.List(ctx, j.folder(name)) {
		if err != nil {
			return 0, nil, err
		}
		count, key = count+1, object.Key
	}
	if count > 0 {
		entry, err = j.Get(ctx, key)
	}
	return count, entry, err
}

// update starts again when it is overtaken, as a server does.
func (j journal) update(
	ctx context.Context, name lake.Name, change func(count int, last []byte) ([]byte, error),
) error {
	for {
		count, entry, err := j.last(ctx, name)
		if err == nil {
			entry, err = change(count, entry)
		}
		if err == nil {
			err = j.PutIfAbsent(ctx, fmt.Sprintf("%s%09d", j.folder(name), count), entry)
		}
		if !errors.Is(err, store.ErrExists) {
			return err
		}
	}
}

func (j journal) Names(ctx context.Context) (names []lake.Name, err error) {
	for object, err := range j.List(ctx, "catalog/") {
		if text, first := strings.CutSuffix(strings.TrimPrefix(object.Key, "catalog/"), "/000000000"); first {
			var name lake.Name
			name, err = lake.ParseName(text)
			names = append(names, name)
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (j journal) Forget(ctx context.Context, name lake.Name) error {
	return store.DeleteAll(ctx, j, j.folder(name))
}

type pointers struct{ journal }

func (p pointers) Current(ctx context.Context, name lake.Name) (string, error) {
	_, url, err := p.last(ctx, name)
	return string(url), err
}

func (p pointers) Swap(ctx context.Context, name lake.Name, from, to string, _ table.Metadata) error {
	return p.update(ctx, name, func(_ int, last []byte) ([]byte, error) {
		if string(last) != from {
			return nil, iceberg.ErrTaken
		}
		return []byte(to), nil
	})
}

// service applies a commit to the newest metadata, whatever the writer last saw.
type service struct{ journal }

func (s service) Load(ctx context.Context, name lake.Name) (iceberg.Entry, error) {
	count, metadata, err := s.last(ctx, name)
	return iceberg.Entry{URL: fmt.Sprint("entry ", count), Metadata: metadata}, err
}

func (s service) Stage(_ context.Context, name lake.Name, shape iceberg.Shape) (iceberg.Entry, error) {
	location := s.URL(name.Database + "/" + name.Table)
	metadata, err := table.NewMetadata(shape.Schema, shape.Spec, table.UnsortedSortOrder, location,
		iceberggo.Properties{})
	if err != nil {
		return iceberg.Entry{}, err
	}
	text, err := json.Marshal(metadata)
	return iceberg.Entry{Metadata: text}, err
}

func (s service) Commit(
	ctx context.Context, name lake.Name, requirements []table.Requirement, updates []table.Update,
) (entry iceberg.Entry, err error) {
	err = s.update(ctx, name, func(count int, last []byte) (_ []byte, err error) {
		entry.URL = fmt.Sprint("entry ", count+1)
		entry.Metadata, err = apply(last, requirements, updates)
		if err != nil {
			err = errors.Join(iceberg.ErrRejected, err)
		}
		return entry.Metadata, err
	})
	return entry, err
}

func apply(stored []byte, requirements []table.Requirement, updates []table.Update) ([]byte, error) {
	var base table.Metadata
	builder, err := table.NewMetadataBuilder(2)
	if stored != nil {
		base, err = table.ParseMetadataBytes(stored)
		if err == nil {
			builder, err = table.MetadataBuilderFromBase(base, "")
		}
	}
	for i := 0; err == nil && i < len(requirements); i++ {
		if err = requirements[i].Validate(base); err != nil {
			err = errors.Join(iceberg.ErrTaken, err)
		}
	}
	for i := 0; err == nil && i < len(updates); i++ {
		err = updates[i].Apply(builder)
	}
	if err == nil {
		base, err = builder.Build()
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(base)
}

func withPointers(layout lake.Layout) laketest.Format {
	return laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return iceberg.WithPointers(s, nil, pointers{journal{s}}) },
		Layout: layout,
	}
}

func withService(layout lake.Layout) laketest.Format {
	return laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return iceberg.WithService(s, nil, service{journal{s}}) },
		Layout: layout,
	}
}

func TestCatalogConformance(t *testing.T) {
	for name, f := range map[string]laketest.Format{
		"pointers": withPointers(lake.Layout{}),
		"service":  withService(lake.Layout{}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, f)
		})
	}
}

func TestCatalogSimulation(t *testing.T) {
	asked := false
	flag.Visit(func(f *flag.Flag) { asked = asked || f.Name == "seeds" })
	if !asked {
		t.Skip("CI has no time for it: make simulate runs it")
	}
	vectors := lake.Layout{Deletes: lake.DeleteVectors}
	laketest.Simulate(t,
		withPointers(lake.Layout{}), withService(lake.Layout{}), withPointers(vectors), withService(vectors))
}

// A service would let the commit pass over a new property, with its files gone.
func TestOrphansRemovedDuringACommitRefuseIt(t *testing.T) {
	for _, f := range []laketest.Format{withPointers(lake.Layout{}), withService(lake.Layout{})} {
		s, kept := storetest.NewMemory(), laketest.Order(1, "east", "kept")
		f.Start(t, s, 0).Put(kept).CommitAt(1)
		frozen := false
		p := f.Start(t, storetest.Intercept(s, func(op, _ string, call func() error) error {
			if op == "PutIfAbsent" && !frozen {
				frozen = true
				time.Sleep(2 * time.Millisecond)
				f.Maintain(t, s, lake.Policy{Retention: time.Hour, OrphanAge: time.Nanosecond})
			}
			return call()
		}), 0)
		if err := p.Put(laketest.Order(2, "east", "late")).TryCommit(2); !errors.Is(err, lake.ErrConflict) {
			t.Fatalf("a commit of removed files gave %v", err)
		}
		f.Expect(t, s, []int64{1}, kept)
	}
}

func TestARenamedTablesFilesAreNotItsSuccessorsOrphans(t *testing.T) {
	f, s, old := withPointers(lake.Layout{}), storetest.NewMemory(), laketest.Order(1, "east", "old")
	catalog, renamed := pointers{journal{s}}, lake.Name{Database: "shop", Table: "before"}
	f.Start(t, s, 0).Put(old).CommitAt(1)
	url, err := catalog.Current(t.Context(), laketest.Name)
	must(t, err)
	must(t, catalog.Swap(t.Context(), renamed, "", url, nil))
	must(t, catalog.Forget(t.Context(), laketest.Name))
	f.Start(t, s, 0).Put(laketest.Order(2, "east", "new")).CommitAt(1)
	time.Sleep(2 * time.Millisecond)
	f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond})
	must(t, f.Open(s).Drop(t.Context(), laketest.Name))
	if _, got := laketest.Rows(t, f.Open(s).Table(renamed)); len(got) != 1 || got[0] != old {
		t.Fatalf("the renamed table has %v", got)
	}
}

func TestAddingOrRemovingACatalogDoesNotStartATableAfresh(t *testing.T) {
	plain, listed, served := format(lake.Layout{}), withPointers(lake.Layout{}), withService(lake.Layout{})
	for _, change := range [][2]laketest.Format{{plain, listed}, {plain, served}, {listed, plain}} {
		s := storetest.NewMemory()
		change[0].Start(t, s, 0).Put(laketest.Order(1, "east", "a")).CommitAt(1)
		must(t, store.DeleteAll(t.Context(), s, "catalog/"))
		after := change[1].Open(s).Table(laketest.Name)
		_, err := after.Load(t.Context())
		must(t, err)
		if err := after.Accepts(t.Context(), lake.Layout{}); err == nil || !strings.Contains(err.Error(), "catalog") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
