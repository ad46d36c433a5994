package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
)

// ErrRejected means that a Service certainly did not make the change that it was last sent.
var ErrRejected = errors.New("the catalog refused the request")

// Service is a catalog server that writes the metadata files itself, as REST catalogs do.
type Service interface {
	Directory
	// Load returns the zero Entry for a table that does not exist.
	Load(ctx context.Context, name lake.Name) (Entry, error)
	// Stage returns the metadata that a table would have, for a commit to create it. It returns
	// ErrTaken if the table exists, as it does when the service could only create it outright.
	Stage(ctx context.Context, name lake.Name, shape Shape) (Entry, error)
	// Commit applies the updates to the table's newest state, if that meets the requirements.
	Commit(
		ctx context.Context, name lake.Name, requirements []table.Requirement, updates []table.Update,
	) (Entry, error)
}

// Entry is a Service's answer about a table.
type Entry struct {
	// URL is the address of the metadata file, and Metadata is its JSON.
	URL      string
	Metadata []byte
	// Store reaches the table with credentials that the catalog vends. It is nil if there are none.
	Store store.Store
}

// serviceCatalog is the catalog of one table in a Service. A commit is conditional on the
// snapshot whose offsets it was checked against.
type serviceCatalog struct {
	storeFinder
	server Service
	name   lake.Name
}

func (s serviceCatalog) newest(ctx context.Context, known version) (version, error) {
	entry, err := s.server.Load(ctx, s.name)
	switch {
	case err != nil || entry.Metadata == nil:
		return version{}, err
	case entry.URL != "" && entry.URL == known.url:
		return known, nil
	}
	return s.read(ctx, entry)
}

func (s serviceCatalog) read(ctx context.Context, entry Entry) (version, error) {
	metadata, err := table.ParseMetadataBytes(entry.Metadata)
	if err != nil {
		return version{}, fmt.Errorf("the catalog's answer is not valid Iceberg metadata: %w", err)
	}
	at, err := s.placeOf(ctx, metadata, entry.Store)
	return version{url: entry.URL, metadata: metadata, place: at}, err
}

func (s serviceCatalog) reserve(ctx context.Context, shape Shape) (draft, error) {
	entry, err := s.server.Stage(ctx, s.name, shape)
	if err != nil {
		return draft{}, err
	}
	staged, err := s.read(ctx, entry)
	if err != nil {
		return draft{}, err
	}
	// The staged schema has the server's field ids. The commit brings ours, which the files carry.
	properties := maps.Clone(shape.Properties)
	maps.Copy(properties, staged.metadata.Properties())
	for _, key := range table.ReservedProperties {
		delete(properties, key)
	}
	reserved := draft{
		id:         staged.metadata.TableUUID(),
		place:      staged.place,
		location:   staged.metadata.Location(),
		properties: properties,
	}
	return reserved, staged.place.checkNoVersions(ctx)
}

func (s serviceCatalog) publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error) {
	entry, err := s.server.Commit(ctx, s.name, requirementsOf(base.metadata), updatesBetween(base.metadata, metadata))
	if errors.Is(err, ErrRejected) {
		return version{}, s.classifyRefusal(ctx, base, metadata, err)
	}
	if err != nil {
		return version{}, err
	}
	entry.Store = at.store
	head, err := s.read(ctx, entry)
	if err == nil && snapshotIDOf(head.metadata) != snapshotIDOf(metadata) {
		// The answer shows a later commit too.
		return version{}, commit.ErrUnconfirmed
	}
	return head, err
}

// classifyRefusal decides what a refusal means from the table's newest state, and not from the HTTP status. Some
// servers call a stale sequence number a bad request, and a request that a proxy sent twice conflicts with itself.
func (s serviceCatalog) classifyRefusal(
	ctx context.Context, base version, offered table.Metadata, refusal error,
) error {
	head, err := s.newest(ctx, base)
	if err != nil {
		return err
	}
	if head.metadata == base.metadata && !errors.Is(refusal, commit.ErrTaken) {
		return refusal
	}
	id := snapshotIDOf(offered)
	if head.metadata == nil || id == snapshotIDOf(base.metadata) {
		return commit.ErrTaken
	}
	if head.metadata.SnapshotByID(id) != nil || mayHaveExpired(head.metadata, offered.LastSequenceNumber()) {
		return commit.ErrUnconfirmed
	}
	return commit.ErrTaken
}

func (serviceCatalog) rebases() bool { return true }

func (serviceCatalog) repair(context.Context, version) error { return nil }

func (s serviceCatalog) checkVacant(ctx context.Context) error {
	return defaultPlace(s.warehouse, s.name).checkNoVersions(ctx)
}

func (s serviceCatalog) drop(ctx context.Context) error {
	return dropFromServer(ctx, s, s.server, s.name)
}
