package catalogs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	iceberggo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

func glueAt(t *testing.T, answer func(*http.Request) (int, string)) *Glue {
	return NewGlue(GlueConfig{Endpoint: serve(t, answer), Identity: func(context.Context) (aws.Config, error) {
		return aws.Config{Region: "eu-west-1", Credentials: credentials.NewStaticCredentialsProvider("id", "key", "")}, nil
	}})
}

func TestGlueUpdateIsConditionalAndKeepsWhatOthersWrote(t *testing.T) {
	updates := make(chan string, 2)
	glue := glueAt(t, func(r *http.Request) (int, string) {
		if r.Header.Get("X-Amz-Target") == "AWSGlue.GetTable" {
			return http.StatusOK, `{"Table": {"Name": "orders", "Description": "sales", "VersionId": "7", "CreateTime": 1,
				"Parameters": {"table_type": "iceberg", "metadata_location": "old", "team": "shop"},
				"StorageDescriptor": {"Columns": [{"Name": "id", "Comment": "the key"}]}}}`
		}
		body, _ := io.ReadAll(r.Body)
		updates <- r.Header.Get("Authorization") + string(body)
		return http.StatusBadRequest, `{"__type": "com.amazonaws.glue#ConcurrentModificationException", "message": "stale"}`
	})
	schema := iceberggo.NewSchema(0, iceberggo.NestedField{ID: 1, Name: "id", Type: iceberggo.Int64Type{}})
	metadata, err := table.NewMetadata(schema, iceberggo.UnpartitionedSpec, table.UnsortedSortOrder, "s3://b/t", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{"older", "old"} {
		if err := glue.Swap(t.Context(), orders, from, "new", metadata); !errors.Is(err, iceberg.ErrTaken) {
			t.Fatalf("from %s: got %v", from, err)
		}
	}
	if len(updates) != 1 {
		t.Fatalf("%d updates were sent", len(updates))
	}
	update := <-updates
	for _, want := range []string{"/eu-west-1/glue/aws4_request", `"VersionId":"7"`, `"metadata_location":"new"`, `"team":"shop"`, `"sales"`, `"the key"`} {
		if !strings.Contains(update, want) || strings.Contains(update, "CreateTime") {
			t.Errorf("want %s, and no CreateTime, in %s", want, update)
		}
	}
}

func TestGlueRefusesOtherKindsOfTableAndSecondSpellings(t *testing.T) {
	glue := glueAt(t, func(*http.Request) (int, string) { return http.StatusOK, `{"Table": {"Name": "orders"}}` })
	if _, err := glue.Current(t.Context(), orders); err == nil || !strings.Contains(err.Error(), "not an Iceberg table") {
		t.Errorf("got %v", err)
	}
	if _, err := glue.Current(t.Context(), lake.Name{Database: "shop", Table: "Orders"}); err == nil || !strings.Contains(err.Error(), "letter case") {
		t.Errorf("got %v", err)
	}
}
