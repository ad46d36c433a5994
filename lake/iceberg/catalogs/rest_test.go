package catalogs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

var orders = lake.Name{Database: "shop", Table: "orders"}

const noTable = `{"error": {"type": "NoSuchTableException", "message": "no table", "code": 404}}`

// serve answers all but the request for the configuration, which gives a prefix.
func serve(t *testing.T, answer func(*http.Request) (int, string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := http.StatusOK, `{"overrides": {"prefix": "main"}}`
		if r.URL.Path != "/v1/config" {
			status, body = answer(r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func secret() (string, error) { return "hunter2", nil }

func TestOnlyTheCatalogsOwnAnswerMeansNoTable(t *testing.T) {
	for body, isAbsent := range map[string]bool{
		noTable:                  true,
		"<html>Not found</html>": false,
		`{"error": {"type": "NoSuchWarehouseException"}}`: false,
	} {
		uri := serve(t, func(*http.Request) (int, string) { return http.StatusNotFound, body })
		if _, err := NewREST(RESTConfig{URI: uri}).Load(t.Context(), orders); (err == nil) != isAbsent {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestACommitIsSentOnceAndItsFailureClassified(t *testing.T) {
	for status, want := range map[int]error{
		409: iceberg.ErrTaken, 403: iceberg.ErrRejected,
		429: store.ErrUnavailable, 500: store.ErrUnavailable, 504: store.ErrUnavailable,
	} {
		var requests atomic.Int32
		uri := serve(t, func(r *http.Request) (int, string) {
			requests.Add(1)
			return status, fmt.Sprintf(`{"error": {"type": "Failure", "message": %q}}`, r.Header.Get("Authorization"))
		})
		_, err := NewREST(RESTConfig{URI: uri, Token: secret}).Commit(t.Context(), orders, nil, nil)
		// An outage must not pass for a certain refusal, after which files are deleted.
		if !errors.Is(err, want) || errors.Is(err, store.ErrUnavailable) == errors.Is(err, iceberg.ErrRejected) ||
			requests.Load() != 1 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%d: after %d requests got %v, want %v", status, requests.Load(), err, want)
		}
	}
}

func TestARevokedTokenIsReplaced(t *testing.T) {
	var issued atomic.Int32
	uri := serve(t, func(r *http.Request) (int, string) {
		switch {
		case r.URL.Path != "/token" && r.Header.Get("Authorization") == "Bearer t2":
			return http.StatusNotFound, noTable
		case r.FormValue("client_id") == "lakefeed" && r.FormValue("client_secret") == "hunter2" &&
			r.FormValue("scope") == "catalog":
			return http.StatusOK, fmt.Sprintf(`{"access_token": "t%d", "expires_in": 3600}`, issued.Add(1))
		}
		return http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "hunter2 is wrong"}`
	})
	as := func(client string) *REST {
		login := &auth.OAuthClient{TokenURL: uri + "/token", ID: client, Secret: secret}
		return NewREST(RESTConfig{URI: uri, OAuth: login})
	}
	catalog := as("lakefeed")
	for range 3 {
		if _, err := catalog.Load(t.Context(), orders); err != nil || issued.Load() != 2 {
			t.Fatalf("after %d tokens: %v", issued.Load(), err)
		}
	}
	_, err := as("stranger").Load(t.Context(), orders)
	if err == nil || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
}

func TestAnUntrustedCertificateIsNoOutage(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "{}")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := NewREST(RESTConfig{URI: server.URL}).Names(t.Context())
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("without its root: got %v", err)
	}
	trust := func() (*tls.Config, error) { return server.Client().Transport.(*http.Transport).TLSClientConfig, nil }
	if _, err := NewREST(RESTConfig{URI: server.URL, TLS: trust}).Names(t.Context()); err != nil {
		t.Errorf("with it: got %v", err)
	}
}

func TestTheLongestPrefixGivesTheVendedKey(t *testing.T) {
	uri := serve(t, func(*http.Request) (int, string) {
		return http.StatusOK, `{"metadata": {"location": "s3://b/shop/orders"},
			"config": {"s3.session-token": "of another key"}, "storage-credentials": [
			{"prefix": "s3://b/", "config": {"s3.access-key-id": "wide", "s3.secret-access-key": "s"}},
			{"prefix": "s3://b/shop/orders/", "config": {"s3.access-key-id": "own", "s3.secret-access-key": "s"}},
			{"prefix": "s3://b/shop/orders2/", "config": {"s3.access-key-id": "other", "s3.secret-access-key": "s"}}]}`
	})
	var vended VendedAccess
	open := func(_ context.Context, _ string, access VendedAccess) (store.Store, error) {
		vended = access
		return nil, nil
	}
	if _, err := NewREST(RESTConfig{URI: uri, OpenVended: open}).Load(t.Context(), orders); err != nil {
		t.Fatal(err)
	}
	key, err := vended.Credentials.Retrieve(t.Context())
	if err != nil || key.AccessKeyID != "own" || key.SessionToken != "" {
		t.Fatalf("got %+v, %v", key, err)
	}
}

func TestNamesFollowPagesAndStayText(t *testing.T) {
	pages := map[string]string{
		"/v1/main/namespaces":                     `{"namespaces": [["nested", "deeper"]], "next-page-token": "a&b"}`,
		"/v1/main/namespaces?pageToken=a%26b":     `{"namespaces": [["my shop+"]]}`,
		"/v1/main/namespaces/my%20shop%2B/tables": `{"identifiers": [{"name": "orders"}, {"name": "../up"}]}`,
	}
	uri := serve(t, func(r *http.Request) (int, string) { return http.StatusOK, pages[r.RequestURI] })
	if names, err := NewREST(RESTConfig{URI: uri}).Names(t.Context()); fmt.Sprint(names) != "[my shop+.orders]" {
		t.Fatalf("got %v, %v", names, err)
	}
}
