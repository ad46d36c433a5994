package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// ErrRejected means that a Service certainly did not make the change that it was last sent.
var ErrRejected = errors.New("the catalog refused the request")

// Service is a catalog that writes the metadata files itself, as REST catalogs do.
type Service interface {
	Directory
	// Load returns the zero Entry for a table that does not exist.
	Load(ctx context.Context, name lake.Name) (Entry, error)
	// Stage returns the metadata that a table would have, for a commit to create it. It returns
	// ErrTaken if the table exists, as it does when the service could only create it outright.
	Stage(ctx context.Context, name lake.Name, shape Shape) (Entry, error)
	// Commit applies the updates to the table's newest state, if that meets the requirements.
	Commit(ctx context.Context, name lake.Name, requirements []table.Requirement, updates []table.Update) (Entry, error)
}

// Entry is a Service's answer about a table.
type Entry struct {
	// URL is the metadata file's, and Metadata its JSON.
	URL      string
	Metadata []byte
	// Store reaches the table with credentials that the catalog lends, if it does.
	Store store.Store
}

// served is the catalog of one table in a Service. A commit is conditional on the
// snapshot whose offsets it was checked against.
type served struct {
	reach
	server Service
	name   lake.Name
}

func (s served) newest(ctx context.Context, known version) (version, error) {
	entry, err := s.server.Load(ctx, s.name)
	switch {
	case err != nil || entry.Metadata == nil:
		return version{}, err
	case entry.URL != "" && entry.URL == known.url:
		return known, nil
	}
	return s.read(ctx, entry)
}

func (s served) read(ctx context.Context, entry Entry) (head version, err error) {
	head.url = entry.URL
	if head.metadata, err = table.ParseMetadataBytes(entry.Metadata); err != nil {
		return version{}, fmt.Errorf("the catalog's answer is not valid Iceberg metadata: %w", err)
	}
	head.place, err = s.placeOf(ctx, head.metadata, entry.Store)
	return head, err
}

func (s served) reserve(ctx context.Context, shape Shape) (draft, error) {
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
	return draft{id: staged.metadata.TableUUID(), place: staged.place, location: staged.metadata.Location(), properties: properties},
		staged.place.checkNoVersions(ctx)
}

func (s served) publish(ctx context.Context, base version, at place, metadata table.Metadata) (version, error) {
	entry, err := s.server.Commit(ctx, s.name, requirementsOf(base.metadata), updatesBetween(base.metadata, metadata))
	if errors.Is(err, ErrRejected) {
		return version{}, s.explain(ctx, base, metadata, err)
	} else if err != nil {
		return version{}, err
	}
	entry.Store = at.store
	head, err := s.read(ctx, entry)
	if err == nil && snapshotIDOf(head.metadata) != snapshotIDOf(metadata) {
		// The answer shows a later commit too.
		return version{}, errUnproven
	}
	return head, err
}

// explain goes by the table and not by the status of a refusal. Servers call a stale sequence
// number a bad request, and a request that something on the way sent twice conflicts with itself.
func (s served) explain(ctx context.Context, base version, offered table.Metadata, refusal error) error {
	head, err := s.newest(ctx, base)
	switch {
	case err != nil:
		return err
	case head.metadata == base.metadata && !errors.Is(refusal, ErrTaken):
		return refusal
	case head.metadata != nil && snapshotIDOf(offered) != snapshotIDOf(base.metadata) &&
		(head.metadata.SnapshotByID(snapshotIDOf(offered)) != nil || mayHaveExpired(head.metadata, offered.LastSequenceNumber())):
		return errUnproven
	}
	return ErrTaken
}

func (served) rebases() bool { return true }

func (served) mend(context.Context, version) error { return nil }

func (s served) checkVacant(ctx context.Context) error {
	return defaultPlace(s.warehouse, s.name).checkNoVersions(ctx)
}

func (s served) drop(ctx context.Context) error { return dropListed(ctx, s, s.server, s.name) }
