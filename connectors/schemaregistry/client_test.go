package schemaregistry_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"lakefeed/connectors/schemaregistry"
)

func TestSchemas(t *testing.T) {
	requests := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.EscapedPath() == "/subjects/a%2Fb/versions/2":
			fmt.Fprint(w, `{"schema":"inner"}`)
		case r.URL.Path == "/schemas/ids/7":
			fmt.Fprint(w, `{"schema":"outer","references":[{"name":"n","subject":"a/b","version":2}]}`)
		case r.URL.Path == "/schemas/ids/8":
			fmt.Fprint(w, `{"schema":"message M {}","schemaType":"PROTOBUF"}`)
		case r.URL.Path == "/schemas/ids/9":
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasPrefix(r.URL.Path, "/schemas/"):
			http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	client := schemaregistry.New(schemaregistry.Config{URL: server.URL + "/", Username: "u", Password: "right"})
	for range 2 {
		got, err := client.Schemas(t.Context(), 7)
		if err != nil || !slices.Equal(got, []string{"inner", "outer"}) || requests != 2 {
			t.Fatalf("got %q, %v after %d requests", got, err, requests)
		}
	}
	for id, want := range map[uint32]error{
		1: schemaregistry.ErrNotFound, 8: schemaregistry.ErrNotFound, 9: schemaregistry.ErrUnavailable,
	} {
		if _, err := client.Schemas(t.Context(), id); !errors.Is(err, want) {
			t.Errorf("schema %d: got %v, want %v", id, err, want)
		}
	}
	for want, config := range map[string]schemaregistry.Config{
		"username and password": {URL: server.URL, Username: "u", Password: "hunter2"},
		"schemaRegistry.url":    {URL: server.URL + "/elsewhere", Username: "u", Password: "right"},
	} {
		err := schemaregistry.New(config).Check(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
