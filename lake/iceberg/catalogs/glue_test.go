package catalogs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	iceberggo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

const sessionToken = "hunter2"

func glueAt(t *testing.T, answer func(*http.Request) (int, string)) *Glue {
	identity := func(context.Context) (aws.Config, error) {
		key := credentials.NewStaticCredentialsProvider("id", "key", sessionToken)
		// RetryMaxAttempts is what AWS_MAX_ATTEMPTS sets.
		return aws.Config{Region: "eu-west-1", Credentials: key, RetryMaxAttempts: 5}, nil
	}
	return NewGlue(GlueConfig{Endpoint: serve(t, answer), Identity: identity})
}

func ordersMetadata(t *testing.T) table.Metadata {
	schema := iceberggo.NewSchema(0, iceberggo.NestedField{ID: 1, Name: "id", Type: iceberggo.Int64Type{}})
	metadata, err := table.NewMetadata(schema, iceberggo.UnpartitionedSpec, table.UnsortedSortOrder, "s3://b/t", nil)
	if err != nil {
		t.Fatal(err)
	}
	return metadata
}

func TestGlueUpdateIsConditionalAndKeepsWhatOthersWrote(t *testing.T) {
	updates := make(chan string, 2)
	glue := glueAt(t, func(r *http.Request) (int, string) {
		if r.Header.Get("X-Amz-Target") == "AWSGlue.GetTable" {
			return http.StatusOK, `{"Table": {"Name": "orders", "Description": "sales",
				"VersionId": "7", "CreateTime": 1,
				"Parameters": {"table_type": "iceberg", "metadata_location": "old", "team": "shop"},
				"StorageDescriptor": {"Columns": [{"Name": "id", "Comment": "the key"}]}}}`
		}
		body, _ := io.ReadAll(r.Body)
		updates <- r.Header.Get("Authorization") + string(body)
		return http.StatusBadRequest, `{"__type": "com.amazonaws.glue#ConcurrentModificationException",
			"message": "stale"}`
	})
	metadata := ordersMetadata(t)
	for _, from := range []string{"older", "old"} {
		if err := glue.Swap(t.Context(), orders, from, "new", metadata); !errors.Is(err, iceberg.ErrTaken) {
			t.Fatalf("from %s: got %v", from, err)
		}
	}
	if len(updates) != 1 {
		t.Fatalf("%d updates were sent", len(updates))
	}
	update := <-updates
	for _, want := range []string{
		"/eu-west-1/glue/aws4_request", `"VersionId":"7"`, `"metadata_location":"new"`,
		`"team":"shop"`, `"sales"`, `"the key"`,
	} {
		if !strings.Contains(update, want) || strings.Contains(update, "CreateTime") {
			t.Errorf("want %s, and no CreateTime, in %s", want, update)
		}
	}
}

func TestGlueRefusesOtherKindsOfTableAndSecondSpellings(t *testing.T) {
	glue := glueAt(t, func(*http.Request) (int, string) { return http.StatusOK, `{"Table": {"Name": "orders"}}` })
	_, err := glue.Current(t.Context(), orders)
	if err == nil || !strings.Contains(err.Error(), "not an Iceberg table") {
		t.Errorf("got %v", err)
	}
	_, err = glue.Current(t.Context(), lake.Name{Database: "shop", Table: "Orders"})
	if err == nil || !strings.Contains(err.Error(), "letter case") {
		t.Errorf("got %v", err)
	}
}

func TestGlueSendsACommitOnceAndClassifiesItsFailure(t *testing.T) {
	const hangUp = 0
	for name, c := range map[string]struct {
		status      int
		body        string
		isTransient bool
	}{
		"server error":  {500, `{"__type": "InternalServiceException", "message": "token hunter2"}`, true},
		"throttling":    {400, `{"__type": "ThrottlingException", "message": "slow down"}`, true},
		"gateway":       {502, "<html>Bad gateway", true},
		"lost reply":    {hangUp, "", true},
		"denied":        {400, `{"__type": "AccessDeniedException", "message": "token hunter2"}`, false},
		"gateway's 404": {404, "<html>Not found", false},
	} {
		var commits atomic.Int32
		glue := glueAt(t, func(r *http.Request) (int, string) {
			if r.Header.Get("X-Amz-Target") == "AWSGlue.GetTable" {
				return http.StatusOK, `{"Table": {"Name": "orders", "VersionId": "7",
					"Parameters": {"table_type": "iceberg", "metadata_location": "old"}}}`
			}
			commits.Add(1)
			if c.status == hangUp {
				panic(http.ErrAbortHandler)
			}
			return c.status, c.body
		})
		for _, from := range []string{"", "old"} {
			commits.Store(0)
			err := glue.Swap(t.Context(), orders, from, "new", ordersMetadata(t))
			if err == nil || errors.Is(err, store.ErrUnavailable) != c.isTransient || errors.Is(err, iceberg.ErrTaken) {
				t.Errorf("%s, from %q: got %v", name, from, err)
			}
			if commits.Load() != 1 || strings.Contains(fmt.Sprint(err), sessionToken) {
				t.Errorf("%s, from %q: %d requests gave %v", name, from, commits.Load(), err)
			}
		}
	}
}

func TestGlueNamesFollowPagesAndOutlastThrottling(t *testing.T) {
	const table = `{"Name": %q, "Parameters": {"table_type": "ICEBERG", "metadata_location": "a"}}`
	var requests atomic.Int32
	glue := glueAt(t, func(r *http.Request) (int, string) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case requests.Add(1) == 1:
			return http.StatusBadRequest, `{"__type": "ThrottlingException"}`
		case r.Header.Get("X-Amz-Target") == "AWSGlue.GetDatabases":
			return http.StatusOK, `{"DatabaseList": [{"Name": "private"}, {"Name": "shop"}]}`
		case strings.Contains(string(body), "private"):
			return http.StatusBadRequest, `{"__type": "AccessDeniedException"}`
		case strings.Contains(string(body), "second"):
			return http.StatusOK, fmt.Sprintf(`{"TableList": [`+table+`]}`, "users")
		default:
			const page = `{"TableList": [` + table + `, {"Name": "csv"}], "NextToken": "second"}`
			return http.StatusOK, fmt.Sprintf(page, "orders")
		}
	})
	if names, err := glue.Names(t.Context()); fmt.Sprint(names) != "[shop.orders shop.users]" {
		t.Fatalf("got %v, %v", names, err)
	}
}
