// Package milvus writes Arrow columns to the collections of a Milvus server. Start at Connect.
//
// Milvus's own SDK holds the connection, the login and the retries. Requests go through
// its service stub, because its columns predate nullable fields. Its successor,
// milvus/client/v2, would link an etcd server and much of Milvus into the binary.
package milvus

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"time"

	retry "github.com/grpc-ecosystem/go-grpc-middleware/retry"
	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	sdk "github.com/milvus-io/milvus-sdk-go/v2/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	usualPort   = "19530"
	callTimeout = 5 * time.Minute
)

// Access is how to reach a server. A token takes the place of a user and a password.
type Access struct {
	Endpoint, Database        string
	Username, Password, Token string
}

// Client is a connection to one database.
type Client struct {
	sdk      sdk.Client
	service  milvuspb.MilvusServiceClient
	database string
	// secret is the login as the server sees it.
	secret string
}

// Address checks an endpoint, and completes it with the scheme and the port.
func Address(endpoint string) (string, error) {
	if endpoint = strings.TrimSpace(endpoint); !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	u, err := url.Parse(strings.TrimSuffix(endpoint, "/"))
	// The address stays out of the message, since it may hold a password.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Path != "" {
		return "", errors.New("expected an address such as http://host:19530, without a login, a path or a query")
	}
	if u.Port() == "" && u.Scheme == "http" {
		u.Host = net.JoinHostPort(u.Hostname(), usualPort)
	}
	return u.String(), nil
}

// Connect returns at once. The first call shows whether the server is there and takes the login.
func Connect(ctx context.Context, access Access) (*Client, error) {
	address, err := Address(access.Endpoint)
	if err != nil {
		return nil, err
	}
	c := &Client{database: access.Database, secret: access.Token}
	if c.secret == "" && access.Username != "" {
		c.secret = access.Username + ":" + access.Password
	}
	c.sdk, err = sdk.NewClient(ctx, sdk.Config{
		Address: address, DBName: access.Database, APIKey: c.secret, DisableConn: true,
		// The client's own options wait in silence for a server that refuses connections.
		DialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithChainUnaryInterceptor(withTimeout),
		},
	})
	if err != nil {
		return nil, err
	}
	c.service = c.sdk.(*sdk.GrpcClient).Service
	return c, nil
}

func withTimeout(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return invoke(ctx, method, request, reply, conn, options...)
}

// Close ends the connection.
func (c *Client) Close() { _ = c.sdk.Close() }

// outcome makes one error, without the login, of a call's two ways to fail.
func (c *Client) outcome(reply *commonpb.Status, err error) error {
	var text, advice string
	switch failure := status.Convert(err); {
	case failure.Code() == codes.Canceled:
		return context.Canceled
	case failure.Code() == codes.Unauthenticated:
		return errors.New("the login was refused: check username and password, or token")
	case failure.Code() == codes.DeadlineExceeded:
		return errors.New("the server did not answer in time")
	case failure.Code() == codes.Unavailable:
		text, advice = failure.Message(), "; check that Milvus is up, and the endpoint's scheme, host and port"
	case err != nil:
		text = fmt.Sprintf("%s: %s", failure.Code(), failure.Message())
	case reply.GetCode() != 0 || reply.GetErrorCode() != commonpb.ErrorCode_Success: //nolint:staticcheck // older servers set only ErrorCode
		text = reply.GetReason()
	default:
		return nil
	}
	if c.secret != "" {
		text = strings.NewReplacer(c.secret, "[secret]", base64.StdEncoding.EncodeToString([]byte(c.secret)), "[secret]").Replace(text)
	}
	return fmt.Errorf("%.500q%s", strings.ReplaceAll(text, `"`, "'"), advice)
}

// Describe returns a collection's schema, or nil if there is no such collection. It does not wait for a server that is down.
func (c *Client) Describe(ctx context.Context, collection string) (*Schema, error) {
	has, err := c.service.HasCollection(ctx, &milvuspb.HasCollectionRequest{CollectionName: collection}, retry.Disable())
	if err := c.outcome(has.GetStatus(), err); err != nil || !has.GetValue() {
		return nil, err
	}
	reply, err := c.service.DescribeCollection(ctx, &milvuspb.DescribeCollectionRequest{CollectionName: collection})
	if err := c.outcome(reply.GetStatus(), err); err != nil {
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
	return c.outcome(c.service.CreateCollection(ctx, &milvuspb.CreateCollectionRequest{
		CollectionName: collection, Schema: encoded, ConsistencyLevel: commonpb.ConsistencyLevel_Bounded,
	}))
}

// Drop removes a collection with its rows.
func (c *Client) Drop(ctx context.Context, collection string) error {
	return c.outcome(c.service.DropCollection(ctx, &milvuspb.DropCollectionRequest{CollectionName: collection}))
}

// Rename gives a collection a name that is free.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	return c.outcome(c.service.RenameCollection(ctx, &milvuspb.RenameCollectionRequest{DbName: c.database, OldName: from, NewDBName: c.database, NewName: to}))
}

// EnsurePartition creates a partition that is missing.
func (c *Client) EnsurePartition(ctx context.Context, collection, partition string) error {
	has, err := c.service.HasPartition(ctx, &milvuspb.HasPartitionRequest{CollectionName: collection, PartitionName: partition})
	if err := c.outcome(has.GetStatus(), err); err != nil || has.GetValue() {
		return err
	}
	return c.outcome(c.service.CreatePartition(ctx, &milvuspb.CreatePartitionRequest{CollectionName: collection, PartitionName: partition}))
}

// Target is where rows go, and how.
type Target struct {
	Collection, Partition string
	Upsert                bool
}

// Write sends rows that have passed Check. In an upsert, no key may be there twice.
func (c *Client) Write(ctx context.Context, to Target, columns []Column) error {
	reply, err := c.mutate(ctx, to, columns)
	if err := c.outcome(reply.GetStatus(), err); err != nil {
		return err
	}
	if refused := len(reply.GetErrIndex()); refused > 0 {
		return fmt.Errorf("%d rows of a request were refused", refused)
	}
	return nil
}

// MayWrite sends no rows. The server checks the user's rights before it objects to that.
func (c *Client) MayWrite(ctx context.Context, to Target) error {
	_, err := c.mutate(ctx, to, nil)
	return c.outcome(nil, err)
}

func (c *Client) mutate(ctx context.Context, to Target, columns []Column) (*milvuspb.MutationResult, error) {
	var fields []*schemapb.FieldData
	var count uint32
	repeatable := to.Upsert
	for _, column := range columns {
		fields, count, repeatable = append(fields, column.proto()), uint32(column.Values.Len()), repeatable && !column.AutoID
	}
	var options []grpc.CallOption
	if !repeatable {
		// A request whose reply was lost may have landed, and a second would double its rows.
		options = append(options, retry.Disable())
	}
	if to.Upsert {
		return c.service.Upsert(ctx, &milvuspb.UpsertRequest{CollectionName: to.Collection, PartitionName: to.Partition, FieldsData: fields, NumRows: count}, options...)
	}
	return c.service.Insert(ctx, &milvuspb.InsertRequest{CollectionName: to.Collection, PartitionName: to.Partition, FieldsData: fields, NumRows: count}, options...)
}
