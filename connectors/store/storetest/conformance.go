// Package storetest helps to test stores and their users. Run is the conformance suite of the store contract,
// NewMemory is a store for simulations, and Intercept puts faults between a store and its user.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
)

// Run tests the contract. open returns an empty store.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"objects": objects, "missing objects": missingObjects, "ranges": ranges, "odd keys": oddKeys,
		"listings": listings, "long listing": longListing, "put if absent": putIfAbsent, "one winner": oneWinner,
		"uploads": uploads, "abandoned uploads": abandonedUploads, "others' uploads": othersUploads,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, s store.Store, key string, want []byte) {
	t.Helper()
	got, err := s.Get(t.Context(), key)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes %.20q, want %d bytes %.20q", key, len(got), got, len(want), want)
	}
}

func expectKeys(t *testing.T, listing iter.Seq2[store.Object, error], want ...string) {
	t.Helper()
	found, err := collect(listing)
	must(t, err)
	var got []string
	for _, object := range found {
		got = append(got, object.Key)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("listed %d keys %.200s, want %d keys %.200s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func objects(t *testing.T, s store.Store) {
	for _, content := range []string{"first", "", "a longer third"} {
		must(t, s.Put(t.Context(), "a/b", []byte(content)))
		expect(t, s, "a/b", []byte(content))
		object, err := s.Stat(t.Context(), "a/b")
		must(t, err)
		if object.Key != "a/b" || object.Size != int64(len(content)) || time.Since(object.Modified).Abs() > time.Hour {
			t.Fatalf("Stat = %+v after writing %q", object, content)
		}
	}
	must(t, s.Delete(t.Context(), "a/b"))
	must(t, s.Delete(t.Context(), "a/b"))
	expectKeys(t, s.List(t.Context(), ""))
}

func missingObjects(t *testing.T, s store.Store) {
	must(t, s.Put(t.Context(), "folder/file", []byte("x")))
	for _, key := range []string{"absent", "folder/absent", "folder/file/below"} {
		_, get := s.Get(t.Context(), key)
		_, stat := s.Stat(t.Context(), key)
		_, read := s.ReadAt(t.Context(), key, make([]byte, 1), 0)
		for _, err := range []error{get, stat, read} {
			if !errors.Is(err, store.ErrNotFound) {
				t.Errorf("%s: got %v, want ErrNotFound", key, err)
			}
		}
	}
}

func ranges(t *testing.T, s store.Store) {
	const content = "0123456789"
	must(t, s.Put(t.Context(), "digits", []byte(content)))
	for _, r := range [][2]int{{0, 10}, {3, 4}, {9, 1}, {8, 5}, {0, 11}, {10, 1}, {20, 3}} {
		got, want := make([]byte, r[1]), make([]byte, r[1])
		n, err := s.ReadAt(t.Context(), "digits", got, int64(r[0]))
		wantN, wantErr := bytes.NewReader([]byte(content)).ReadAt(want, int64(r[0]))
		if n != wantN || !bytes.Equal(got, want) || !errors.Is(err, wantErr) {
			t.Errorf("%d bytes at %d: got %q, %v; want %q, %v", r[1], r[0], got[:n], err, want[:wantN], wantErr)
		}
	}
}

func oddKeys(t *testing.T, s store.Store) {
	keys := []string{"a b+c", "day=2026-01-01/x%2Fy", "q?x=1&y#z", "订单/é"}
	for _, key := range keys {
		must(t, s.Put(t.Context(), key, []byte(key)))
		expect(t, s, key, []byte(key))
		if back, inside := s.Key(s.URL(key)); back != key || !inside {
			t.Errorf("Key(%q) = %q, %v", s.URL(key), back, inside)
		}
	}
	expectKeys(t, s.List(t.Context(), ""), keys...)
	if key, inside := s.Key("other://elsewhere/a"); inside {
		t.Errorf("a foreign address has the key %q", key)
	}
}

func listings(t *testing.T, s store.Store) {
	for _, key := range []string{"b", "a/c/d", "a/b", "ab", "a/c/e", "gone/x"} {
		must(t, s.Put(t.Context(), key, []byte("x")))
	}
	must(t, s.Delete(t.Context(), "gone/x"))
	expectKeys(t, s.List(t.Context(), ""), "a/b", "a/c/d", "a/c/e", "ab", "b")
	expectKeys(t, s.List(t.Context(), "a"), "a/b", "a/c/d", "a/c/e", "ab")
	expectKeys(t, s.List(t.Context(), "a/c"), "a/c/d", "a/c/e")
	expectKeys(t, s.List(t.Context(), "none/"))
	expectKeys(t, s.ListShallow(t.Context(), "a"), "a/", "ab")
	expectKeys(t, s.ListShallow(t.Context(), "a/"), "a/b", "a/c/")
}

func longListing(t *testing.T, s store.Store) {
	var keys []string
	var group errgroup.Group
	group.SetLimit(16)
	for i := range 1010 {
		key := fmt.Sprintf("many/%04d", i)
		keys = append(keys, key)
		group.Go(func() error { return s.Put(t.Context(), key, []byte("x")) })
	}
	must(t, group.Wait())
	expectKeys(t, s.List(t.Context(), "many/"), keys...)
	expectKeys(t, s.ListShallow(t.Context(), "many/"), keys...)
}

func putIfAbsent(t *testing.T, s store.Store) {
	must(t, s.PutIfAbsent(t.Context(), "v1", []byte("mine")))
	must(t, s.PutIfAbsent(t.Context(), "v1", []byte("mine")))
	if err := s.PutIfAbsent(t.Context(), "v1", []byte("yours")); !errors.Is(err, store.ErrExists) {
		t.Fatalf("got %v, want ErrExists", err)
	}
	expect(t, s, "v1", []byte("mine"))
	must(t, store.ProveExclusive(t.Context(), s, "probes"))
	expectKeys(t, s.List(t.Context(), ""), "v1")
}

func oneWinner(t *testing.T, s store.Store) {
	var winners, winner atomic.Int32
	var group errgroup.Group
	for i := range int32(8) {
		group.Go(func() error {
			err := s.PutIfAbsent(t.Context(), "race", []byte{byte(i)})
			if err == nil {
				winners.Add(1)
				winner.Store(i)
			} else if !errors.Is(err, store.ErrExists) {
				return err
			}
			return nil
		})
	}
	must(t, group.Wait())
	if winners.Load() != 1 {
		t.Fatalf("%d writers won", winners.Load())
	}
	expect(t, s, "race", []byte{byte(winner.Load())})
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func uploads(t *testing.T, s store.Store) {
	for _, size := range []int{0, 1000, 10 << 20, 16<<20 + 1} {
		key, content := fmt.Sprint("upload-", size), noise(size)
		upload, err := s.Create(t.Context(), key)
		must(t, err)
		_, err = io.CopyBuffer(upload, struct{ io.Reader }{bytes.NewReader(content)}, make([]byte, 700_001))
		must(t, err)
		expectKeys(t, s.List(t.Context(), key))
		must(t, upload.Commit())
		upload.Abort()
		expect(t, s, key, content)
		must(t, s.Delete(t.Context(), key))
	}
}

func abandonedUploads(t *testing.T, s store.Store) {
	must(t, s.Put(t.Context(), "kept", []byte("old")))
	for _, cancelled := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		upload, err := s.Create(ctx, "kept")
		must(t, err)
		_, err = upload.Write(noise(6 << 20))
		must(t, err)
		if !cancelled {
			upload.Abort()
		}
		cancel()
		if upload.Commit() == nil {
			t.Error("an abandoned upload was committed")
		}
		upload.Abort()
		expect(t, s, "kept", []byte("old"))
		expectKeys(t, s.List(t.Context(), ""), "kept")
	}
}

func othersUploads(t *testing.T, s store.Store) {
	started := map[string]store.Upload{}
	for _, key := range []string{"a/b c/dead", "ab/live"} {
		upload, err := s.Create(t.Context(), key)
		must(t, err)
		_, err = upload.Write(noise(48 << 20)) // more than an upload holds, so its first part has arrived
		must(t, err)
		started[key] = upload
	}
	found := 0
	for _, abort := range []bool{false, true, true} {
		must(t, s.AbortUploads(t.Context(), "a/", func(key string, at time.Time) bool {
			found++
			if !strings.HasPrefix(key, "a/b c/") || time.Since(at).Abs() > time.Hour {
				t.Errorf("found %s, started at %v", key, at)
			}
			return abort
		}))
	}
	if err := started["a/b c/dead"].Commit(); found != 2 || !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the upload was found %d times, want 2, and its commit gave %v", found, err)
	}
	must(t, started["ab/live"].Commit())
	expectKeys(t, s.List(t.Context(), ""), "ab/live")
}
