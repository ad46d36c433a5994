package milvus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakefeed/connectors/milvus"
	"lakefeed/connectors/milvus/milvustest"
	"lakefeed/internal/retry"
)

var keyField = milvus.Field{Name: "id", Type: milvus.Int64, PrimaryKey: true}

// start returns a client of a server that has the collection c.
func start(t *testing.T, database string) (*milvustest.Server, *milvus.Client) {
	server := milvustest.Start(t)
	client, err := milvus.Connect(t.Context(), milvus.Access{
		Endpoint: server.Endpoint, Database: database, Username: milvustest.Username, Password: milvustest.Password,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	if err := client.Create(t.Context(), "c", &milvus.Schema{Fields: []milvus.Field{keyField}}); err != nil {
		t.Fatal(err)
	}
	return server, client
}

func oneRow(field milvus.Field) []milvus.Column {
	keys := array.NewInt64Builder(memory.DefaultAllocator)
	keys.Append(1)
	return []milvus.Column{{Field: field, Values: keys.NewArray()}}
}

func TestAnInsertWaitsOutTheRateLimit(t *testing.T) {
	server, client := start(t, "shop")
	server.LimitRate(3)
	if err := client.Write(t.Context(), milvus.Target{Collection: "c"}, oneRow(keyField)); err != nil {
		t.Fatal(err)
	}
	if writes := server.Writes("c"); len(writes) != 1 || writes[0].Database != "shop" {
		t.Errorf("got %+v, want one write to the database shop", writes)
	}
}

func TestAnUpsertOfGeneratedKeysIsSentOnce(t *testing.T) {
	server, client := start(t, "")
	calls := make(chan string, 10)
	server.SetFault(func(method string) error {
		calls <- method
		return status.Error(codes.Unavailable, "down for "+milvustest.Username+":"+milvustest.Password)
	})
	generated := keyField
	generated.AutoID = true
	err := client.Write(t.Context(), milvus.Target{Collection: "c", Upsert: true}, oneRow(generated))
	if !retry.IsTransient(err) || len(calls) != 1 || strings.Contains(fmt.Sprint(err), milvustest.Password) {
		t.Errorf("after %d calls got %v, want one call and a transient error without the password", len(calls), err)
	}
}

func TestARejectionIsNotTransient(t *testing.T) {
	_, client := start(t, "")
	err := client.Write(t.Context(), milvus.Target{Collection: "missing"}, oneRow(keyField))
	if err == nil || retry.IsTransient(err) || !strings.Contains(err.Error(), "no such collection") {
		t.Errorf("got %v", err)
	}
}
