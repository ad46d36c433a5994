package buckettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
)

// Settings are the fields of a store's configuration.
type Settings struct {
	Bucket, Prefix   string
	Endpoint, Region string
	CNAME            bool
	Proxy            *url.URL
	Credentials      auth.Credentials
}

// Subject is the store under test, with a fresh stand-in.
type Subject struct {
	*Server
	Bucket, Region, Domain, RoleARN string
	// Variables are all the environment variables from which the store takes a key.
	Variables                        []auth.KeyVariables
	StartMetadata, StartTokenService func(testing.TB) string
	Open                             func(context.Context, Settings) (store.Store, error)
}

// Run tests a store against its stand-in: the contract, faults and credentials.
func Run(t *testing.T, start func(*testing.T) Subject) {
	t.Run("conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			s := start(t)
			t.Cleanup(func() {
				if n := s.OpenUploads(); n != 0 {
					t.Errorf("%d uploads were left open", n)
				}
			})
			return s.open(t, permanentKey())
		})
	})
	for name, test := range map[string]func(*testing.T, Subject){
		"versioned bucket":    versionedBucket,
		"short pages":         shortPages,
		"host names":          hostNames,
		"nameless object":     namelessObject,
		"lost replies":        lostReplies,
		"damage":              damage,
		"failed completion":   failedCompletion,
		"empty listing reply": emptyListingReply,
		"ignored range":       ignoredRange,
		"outage":              outage,
		"foreign refusals":    foreignRefusals,
		"stalled server":      stalledServer,
		"wrong keys":          wrongKeys,
		"session token":       sessionToken,
		"environment":         environment,
		"instance role":       instanceRole,
		"no instance role":    noInstanceRole,
		"assumed role":        assumedRole,
		"refused role":        refusedRole,
	} {
		t.Run(name, func(t *testing.T) { test(t, start(t)) })
	}
}

func permanentKey() auth.Credentials {
	return auth.Credentials{Key: &auth.Key{ID: KeyID, Secret: KeySecret}}
}

func (s Subject) settings(c auth.Credentials) Settings {
	return Settings{Bucket: s.Bucket, Prefix: "/some/root/", Endpoint: s.URL, Region: s.Region, Credentials: c}
}

func (s Subject) open(t *testing.T, c auth.Credentials) store.Store {
	t.Helper()
	opened, err := s.Open(t.Context(), s.settings(c))
	must(t, err)
	return opened
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectRefusal expects a permanent failure that says want and no secret.
func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if text := fmt.Sprint(err); err == nil || !strings.Contains(text, want) || strings.Contains(text, SecretMark) ||
		errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrNotFound) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func versionedBucket(t *testing.T, s Subject) {
	s.EnableVersioning()
	expectRefusal(t, store.ProveExclusive(t.Context(), s.open(t, permanentKey()), "probes"), "versioning")
	if left := s.Objects(); len(left) != 0 {
		t.Fatalf("%d objects were left", len(left))
	}
}

func shortPages(t *testing.T, s Subject) {
	s.SetPageSize(1)
	opened := s.open(t, permanentKey())
	// Each of these is a marker in turn. XML cannot carry the first.
	keys := []string{"\x01", "%2F", "a b/1", "a b/2", "a+b", "a/../b", "x&<y>", "订单/1"}
	for _, key := range keys {
		must(t, opened.Put(t.Context(), key, []byte(key)))
	}
	var deep, shallow []string
	for object, err := range opened.List(t.Context(), "") {
		must(t, err)
		if object.Size != int64(len(object.Key)) || time.Since(object.Modified).Abs() > time.Minute {
			t.Errorf("listed %+v", object)
		}
		deep = append(deep, object.Key)
	}
	for object, err := range opened.ListShallow(t.Context(), "") {
		must(t, err)
		shallow = append(shallow, object.Key)
	}
	if !slices.Equal(deep, keys) ||
		!slices.Equal(shallow, []string{"\x01", "%2F", "a b/", "a+b", "a/", "x&<y>", "订单/"}) {
		t.Fatalf("listed %q and %q", deep, shallow)
	}
}

// hostNames uses the stand-in as a proxy, so no name is looked up.
func hostNames(t *testing.T, s Subject) {
	var host atomic.Value
	s.Intercept(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		host.Store(r.Host)
		bucket.ServeHTTP(w, r)
	})
	settings := s.settings(permanentKey())
	settings.Proxy, _ = url.Parse(s.URL)
	open := func(bucket, endpoint string, cname bool) store.Store {
		settings.Bucket, settings.Endpoint, settings.CNAME = bucket, "http://"+endpoint, cname
		opened, err := s.Open(t.Context(), settings)
		must(t, err)
		return opened
	}
	must(t, open(s.Bucket, "region.invalid", false).Put(t.Context(), "a", []byte("x")))
	if host.Load() != s.Bucket+".region.invalid" {
		t.Fatalf("asked %s", host.Load())
	}
	got, err := open(s.Bucket, s.Domain, true).Get(t.Context(), "a")
	if err != nil || string(got) != "x" || host.Load() != s.Domain {
		t.Fatalf("got %q, %v from %s", got, err, host.Load())
	}
	_, err = open("no"+s.Bucket, "region.invalid", false).Stat(t.Context(), "a")
	expectRefusal(t, err, "create the bucket")
}

func namelessObject(t *testing.T, s Subject) {
	settings := s.settings(permanentKey())
	settings.Prefix = ""
	opened, err := s.Open(t.Context(), settings)
	must(t, err)
	expectRefusal(t, opened.Delete(t.Context(), ""), "needs a name")
}

// firstOfEach lets fault handle the first request of each kind. It returns the count of requests that fault has had.
func (s Subject) firstOfEach(fault Interceptor, kinds ...func(*http.Request) bool) *atomic.Int32 {
	var faults atomic.Int32
	seen := make([]atomic.Bool, len(kinds))
	s.Intercept(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		for i, matches := range kinds {
			if matches(r) && !seen[i].Swap(true) {
				faults.Add(1)
				fault(w, r, bucket)
				return
			}
		}
		bucket.ServeHTTP(w, r)
	})
	return &faults
}

func kind(method string, ofUpload bool) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Method == method && r.URL.Query().Has("uploadId") == ofUpload }
}

func uploadParts(t *testing.T, s Subject, opened store.Store) {
	t.Helper()
	content := bytes.Repeat([]byte("0123456789"), 600_000)
	upload, err := opened.Create(t.Context(), "big")
	must(t, err)
	_, err = upload.Write(content)
	must(t, errors.Join(err, upload.Commit()))
	if !bytes.Equal(s.Objects()["some/root/big"].Data, content) {
		t.Fatal("the bucket holds other bytes than were uploaded")
	}
}

func lostReplies(t *testing.T, s Subject) {
	faults := s.firstOfEach(func(_ http.ResponseWriter, r *http.Request, bucket http.Handler) {
		bucket.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}, kind(http.MethodPut, false), kind(http.MethodPut, true), kind(http.MethodPost, true))
	opened := s.open(t, permanentKey())
	must(t, opened.PutIfAbsent(t.Context(), "v1", []byte("mine")))
	uploadParts(t, s, opened)
	if faults.Load() != 3 {
		t.Fatalf("%d replies were lost", faults.Load())
	}
}

type damagingWriter struct{ http.ResponseWriter }

func (w damagingWriter) Write(p []byte) (int, error) { return w.ResponseWriter.Write(bytes.ToUpper(p)) }

func damage(t *testing.T, s Subject) {
	faults := s.firstOfEach(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			body[0]++
			r.Body = io.NopCloser(bytes.NewReader(body))
		} else {
			w = damagingWriter{w}
		}
		bucket.ServeHTTP(w, r)
	}, kind(http.MethodPut, false), kind(http.MethodPut, true), kind(http.MethodGet, false))
	opened := s.open(t, permanentKey())
	must(t, opened.PutIfAbsent(t.Context(), "v1", []byte("mine")))
	uploadParts(t, s, opened)
	if got, err := opened.Get(t.Context(), "v1"); err != nil || string(got) != "mine" || faults.Load() != 3 {
		t.Fatalf("got %q, %v after %d faults", got, err, faults.Load())
	}
}

func failedCompletion(t *testing.T, s Subject) {
	faults := s.firstOfEach(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeXML(w, http.StatusOK, Refuse(0, "InternalError", "Joining failed."))
	}, kind(http.MethodPost, true))
	uploadParts(t, s, s.open(t, permanentKey()))
	if faults.Load() != 1 {
		t.Fatal("no completion failed")
	}
}

func emptyListingReply(t *testing.T, s Subject) {
	opened := s.open(t, permanentKey())
	must(t, opened.Put(t.Context(), "a", nil))
	s.firstOfEach(func(http.ResponseWriter, *http.Request, http.Handler) {}, kind(http.MethodGet, false))
	for _, err := range opened.List(t.Context(), "") {
		must(t, err)
		return
	}
	t.Fatal("an empty reply was taken for an empty bucket")
}

func ignoredRange(t *testing.T, s Subject) {
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "whole") })
	_, err := s.open(t, permanentKey()).ReadAt(t.Context(), "a", make([]byte, 10), 2)
	expectRefusal(t, err, "range")
}

func outage(t *testing.T, s Subject) {
	var requests atomic.Int32
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		requests.Add(1)
		http.Error(w, "<html>Bad gateway", http.StatusBadGateway)
	})
	// More requests would mean that the SDK retries within each of our attempts.
	_, err := s.open(t, permanentKey()).Get(t.Context(), "a")
	if !errors.Is(err, store.ErrUnavailable) || requests.Load() != 6 {
		t.Fatalf("got %v after %d requests", err, requests.Load())
	}
}

func foreignRefusals(t *testing.T, s Subject) {
	opened := s.open(t, permanentKey())
	for _, status := range []int{http.StatusMovedPermanently, http.StatusForbidden, http.StatusNotFound} {
		s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Location", s.URL)
			http.Error(w, "a gateway's page", status)
		})
		_, err := opened.Get(t.Context(), "a")
		expectRefusal(t, err, http.StatusText(status))
	}
}

func stalledServer(t *testing.T, s Subject) {
	s.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	opened := s.open(t, permanentKey())
	for name, call := range map[string]func(context.Context) error{
		"put":    func(ctx context.Context) error { return opened.Put(ctx, "a", []byte("x")) },
		"delete": func(ctx context.Context) error { return opened.Delete(ctx, "a") },
		"get":    func(ctx context.Context) error { _, err := opened.Get(ctx, "a"); return err },
		"stat":   func(ctx context.Context) error { _, err := opened.Stat(ctx, "a"); return err },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
}
