// Package milvustest is a stand-in for Milvus on loopback, with a login and faults, which Milvus Lite lacks.
package milvustest

import (
	"context"
	"encoding/base64"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// The one login.
const (
	Username = "loader"
	Password = "hunter2"
)

// Write is a request with rows.
type Write struct {
	Upsert              bool
	Database, Partition string
	Rows                int
	Fields              []*schemapb.FieldData
}

// Server keeps the requests to each collection, and does not look into them.
type Server struct {
	Endpoint string

	mutex   sync.Mutex
	fault   func(method string) error
	schemas map[string]*schemapb.CollectionSchema
	writes  map[string][]Write
	// limited is how many of the next writes are rejected as over the rate limit.
	limited int
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{
		Endpoint: "http://" + listener.Addr().String(),
		schemas:  map[string]*schemapb.CollectionSchema{},
		writes:   map[string][]Write{},
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(s.serve), grpc.MaxRecvMsgSize(64<<20))
	milvuspb.RegisterMilvusServiceServer(server, &milvuspb.UnimplementedMilvusServiceServer{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s
}

// SetFault has each later call, such as Insert, fail with the error that fault returns for it.
func (s *Server) SetFault(fault func(method string) error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fault = fault
}

// LimitRate rejects the next writes as over the rate limit.
func (s *Server) LimitRate(writes int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.limited = writes
}

// Collections returns the collections' names in order.
func (s *Server) Collections() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Sorted(maps.Keys(s.schemas))
}

// Writes returns the requests that a collection has accepted.
func (s *Server) Writes(collection string) []Write {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.writes[collection])
}

func (s *Server) serve(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, unimplemented grpc.UnaryHandler,
) (any, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	login := base64.StdEncoding.EncodeToString([]byte(Username + ":" + Password))
	if !slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{login}) {
		return nil, status.Error(codes.Unauthenticated, "auth check failure")
	}
	if s.fault != nil {
		if err := s.fault(path.Base(info.FullMethod)); err != nil {
			return nil, err
		}
	}
	database := strings.Join(metadata.ValueFromIncomingContext(ctx, "dbname"), ",")
	ok := &commonpb.Status{}
	switch r := request.(type) {
	case *milvuspb.HasCollectionRequest:
		return &milvuspb.BoolResponse{Status: ok, Value: s.schemas[r.CollectionName] != nil}, nil
	case *milvuspb.DescribeCollectionRequest:
		return &milvuspb.DescribeCollectionResponse{Status: ok, Schema: s.schemas[r.CollectionName]}, nil
	case *milvuspb.CreateCollectionRequest:
		s.schemas[r.CollectionName] = &schemapb.CollectionSchema{}
		return ok, proto.Unmarshal(r.Schema, s.schemas[r.CollectionName])
	case *milvuspb.RenameCollectionRequest:
		s.schemas[r.NewName] = s.schemas[r.OldName]
		s.writes[r.NewName] = s.writes[r.OldName]
		return s.drop(r.OldName), nil
	case *milvuspb.DropCollectionRequest:
		return s.drop(r.CollectionName), nil
	case *milvuspb.InsertRequest:
		return s.write(r.CollectionName, Write{
			Database: database, Partition: r.PartitionName, Rows: int(r.NumRows), Fields: r.FieldsData,
		}), nil
	case *milvuspb.UpsertRequest:
		return s.write(r.CollectionName, Write{
			Upsert: true, Database: database, Partition: r.PartitionName, Rows: int(r.NumRows), Fields: r.FieldsData,
		}), nil
	}
	return unimplemented(ctx, request)
}

func (s *Server) drop(collection string) *commonpb.Status {
	delete(s.schemas, collection)
	delete(s.writes, collection)
	return &commonpb.Status{}
}

func (s *Server) write(collection string, w Write) *milvuspb.MutationResult {
	if s.limited > 0 {
		s.limited--
		return &milvuspb.MutationResult{Status: &commonpb.Status{
			Code: 8, Reason: "rate limit exceeded",
			ErrorCode: commonpb.ErrorCode_RateLimit, //nolint:staticcheck // Milvus sets both codes
		}}
	}
	if s.schemas[collection] == nil || w.Rows == 0 {
		return &milvuspb.MutationResult{Status: &commonpb.Status{Code: 1100, Reason: "no such collection, or no rows"}}
	}
	s.writes[collection] = append(s.writes[collection], w)
	return &milvuspb.MutationResult{Status: &commonpb.Status{}}
}
