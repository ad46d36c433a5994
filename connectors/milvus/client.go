// Package milvus writes Arrow columns to the collections of a Milvus server.
//
// A collection is Milvus's table, and a field is its column. Start at Connect, then Client.Write.
// Column.Check finds the values that Milvus would refuse, and encode.go puts the others into requests.
//
// Requests go through Milvus's generated gRPC stubs, and not through one of its clients. milvus-sdk-go is archived,
// its successor milvus/client/v2 would link an etcd server into the binary, and Milvus Lite has no REST API.
package milvus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"google.golang.org/protobuf/proto"
)

// Describe returns a collection's schema, or nil if there is no such collection.
// It is a job's first call, so it does not wait for a server that is down.
func (c *Client) Describe(ctx context.Context, collection string) (*Schema, error) {
	has, err := call(ctx, c, noRetries, c.service.HasCollection,
		&milvuspb.HasCollectionRequest{CollectionName: collection})
	if err != nil || !has.GetValue() {
		return nil, err
	}
	reply, err := call(ctx, c, retryOutages, c.service.DescribeCollection,
		&milvuspb.DescribeCollectionRequest{CollectionName: collection})
	if err != nil {
		return nil, err
	}
	return schemaOf(reply.GetSchema()), nil
}

// Create makes a collection without an index.
func (c *Client) Create(ctx context.Context, collection string, schema *Schema) error {
	encoded, err := proto.Marshal(schema.proto(collection))
	if err != nil {
		return err
	}
	_, err = call(ctx, c, retryOutages, c.service.CreateCollection, &milvuspb.CreateCollectionRequest{
		CollectionName: collection, Schema: encoded, ConsistencyLevel: commonpb.ConsistencyLevel_Bounded,
	})
	return err
}

// Drop removes a collection with its rows.
func (c *Client) Drop(ctx context.Context, collection string) error {
	_, err := call(ctx, c, retryOutages, c.service.DropCollection,
		&milvuspb.DropCollectionRequest{CollectionName: collection})
	return err
}

// Rename gives a collection a name that is free.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	_, err := call(ctx, c, retryOutages, c.service.RenameCollection, &milvuspb.RenameCollectionRequest{
		DbName: c.database, OldName: from, NewDBName: c.database, NewName: to,
	})
	return err
}

// EnsurePartition creates a partition that is missing.
func (c *Client) EnsurePartition(ctx context.Context, collection, partition string) error {
	has, err := call(ctx, c, retryOutages, c.service.HasPartition,
		&milvuspb.HasPartitionRequest{CollectionName: collection, PartitionName: partition})
	if err != nil || has.GetValue() {
		return err
	}
	_, err = call(ctx, c, retryOutages, c.service.CreatePartition,
		&milvuspb.CreatePartitionRequest{CollectionName: collection, PartitionName: partition})
	return err
}

// Target says where rows go, and whether they replace the rows with the same keys.
type Target struct {
	Collection, Partition string
	Upsert                bool
}

// Write sends rows that have passed Check. In an upsert, no key may occur twice.
func (c *Client) Write(ctx context.Context, to Target, columns []Column) error {
	reply, err := c.mutate(ctx, to, columns)
	if err != nil {
		return err
	}
	if refused := len(reply.GetErrIndex()); refused > 0 {
		return fmt.Errorf("%d rows of a request were refused", refused)
	}
	return nil
}

// MayWrite checks the user's right to write, with a request that has no rows.
func (c *Client) MayWrite(ctx context.Context, to Target) error {
	_, err := c.mutate(ctx, to, nil)
	if _, rejected := errors.AsType[*rejection](err); rejected {
		// The server objects to the empty request only after it has checked the rights.
		return nil
	}
	return err
}

func (c *Client) mutate(ctx context.Context, to Target, columns []Column) (*milvuspb.MutationResult, error) {
	var fields []*schemapb.FieldData
	var rows uint32
	for _, column := range columns {
		fields = append(fields, column.proto())
		rows = uint32(column.Values.Len())
	}
	// A request whose reply was lost may have been applied. Repeating it would double its rows, unless it is an
	// upsert by keys that the rows themselves carry.
	policy := noRetries
	if to.Upsert && !slices.ContainsFunc(columns, func(column Column) bool { return column.AutoID }) {
		policy = retryOutages
	}
	if to.Upsert {
		return call(ctx, c, policy, c.service.Upsert, &milvuspb.UpsertRequest{
			CollectionName: to.Collection, PartitionName: to.Partition, FieldsData: fields, NumRows: rows,
		})
	}
	return call(ctx, c, policy, c.service.Insert, &milvuspb.InsertRequest{
		CollectionName: to.Collection, PartitionName: to.Partition, FieldsData: fields, NumRows: rows,
	})
}
