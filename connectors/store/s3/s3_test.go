package s3_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
	"lakefeed/connectors/store/storetest"
)

const secret = "very-secret"

type front func(w http.ResponseWriter, r *http.Request, server http.Handler)

func direct(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

func open(t *testing.T, bucket string, serve front) store.Store {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	backend := s3mem.New()
	if err := backend.CreateBucket("lake"); err != nil {
		t.Fatal(err)
	}
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, fake) }))
	t.Cleanup(server.Close)
	s, err := s3.Open(t.Context(), s3.Config{
		Bucket: bucket, Prefix: "/some/root/", Endpoint: server.URL,
		Identity: auth.AWS{Credentials: auth.Credentials{Key: &auth.Key{ID: "id", Secret: secret}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, "lake", direct) })
}

func TestWritesSurviveLostReplies(t *testing.T) {
	var puts, completions atomic.Int32
	s := open(t, "lake", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		completes := r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
		if r.Method == http.MethodPut && puts.Add(1) == 1 || completes && completions.Add(1) == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	if err := s.PutIfAbsent(t.Context(), "v1", []byte("mine")); err != nil || puts.Load() != 2 {
		t.Fatalf("got %v after %d puts", err, puts.Load())
	}
	upload, _ := s.Create(t.Context(), "big")
	_, err := upload.Write(make([]byte, 6<<20))
	if err := errors.Join(err, upload.Commit()); err != nil || completions.Load() != 2 {
		t.Fatalf("got %v after %d completions", err, completions.Load())
	}
}

func TestOutageIsUnavailable(t *testing.T) {
	s := open(t, "lake", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if _, err := s.Get(t.Context(), "a"); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}

func TestMissingBucketIsNotAMissingObject(t *testing.T) {
	_, err := open(t, "other", direct).Stat(t.Context(), "a")
	if err == nil || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), "create the bucket") ||
		strings.Contains(err.Error(), secret) {
		t.Fatalf("got %v", err)
	}
}

func TestServerThatIgnoresConditionsIsRefused(t *testing.T) {
	s := open(t, "lake", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Del("If-None-Match")
		server.ServeHTTP(w, r)
	})
	err := store.ProveExclusive(t.Context(), s, "probes")
	if err == nil || !strings.Contains(err.Error(), "overwrite") {
		t.Fatalf("got %v", err)
	}
}
