package objects

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
)

func storeWith(t *testing.T, content []byte, keys ...string) store.Store {
	t.Helper()
	s, err := local.Open(t.TempDir())
	for _, key := range keys {
		err = errors.Join(err, s.Put(t.Context(), key, content))
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func selected(t *testing.T, from store.Store, s Selection, patterns string) (string, error) {
	t.Helper()
	for text := range strings.FieldsSeq(patterns) {
		pattern, err := ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		s.Patterns = append(s.Patterns, pattern)
	}
	var keys []string
	for object, err := range s.All(t.Context(), from) {
		if err != nil {
			return "", err
		}
		keys = append(keys, object.Key)
	}
	return strings.Join(keys, " "), nil
}

func TestWildcardsAndFolders(t *testing.T) {
	from := storeWith(t, nil, "abc.txt", "abc0.txt", "abc10.txt", "abcXtxt", "abc中.txt", "d/1.csv", "d/e/2.csv",
		"dd/3.csv", "r[1].csv", "r1.csv", "s(1)+.csv")
	for patterns, want := range map[string]string{
		"abc*[0-9].txt": "abc0.txt abc10.txt", "abc[0-9].txt": "abc0.txt", "abc[!0-9].txt": "abc中.txt",
		"abc?.txt": "abc0.txt abc中.txt",
		"ab?.txt":  "abc.txt", "d/*.csv": "d/1.csv d/e/2.csv", "d": "d/1.csv d/e/2.csv", "/d/e/": "d/e/2.csv",
		"d?": "dd/3.csv", "d?/": "dd/3.csv",
		"r[1].csv": "r1.csv r[1].csv", `r\[1].csv`: "r[1].csv", "s(1)+.*": "s(1)+.csv", "x*": "",
		"d/e d/1.csv d* d": "d/e/2.csv d/1.csv dd/3.csv",
	} {
		if got, err := selected(t, from, Selection{}, patterns); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", patterns, got, err, want)
		}
	}
	if _, err := selected(t, from, Selection{}, "abc.txt abc"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("a missing name gave %v", err)
	}
	if got, err := selected(t, from, Selection{AllowMissing: true}, "abc abc.txt"); got != "abc.txt" || err != nil {
		t.Errorf("a missing name that is allowed gave %q, %v", got, err)
	}
}

func TestTheTimeRangeIsHalfOpen(t *testing.T) {
	from := storeWith(t, nil, "a")
	object, _ := from.Stat(t.Context(), "a")
	at, later := object.Modified, object.Modified.Add(time.Second)
	for want, selections := range map[string][]Selection{
		"a": {{From: at}, {Before: later}}, "": {{From: later}, {Before: at}},
	} {
		for _, s := range selections {
			if got, err := selected(t, from, s, "a"); got != want || err != nil {
				t.Errorf("%+v: got %q, %v", s, got, err)
			}
		}
	}
}

func TestFileReadsInFewRequestsAndNoticesAChange(t *testing.T) {
	content := make([]byte, 3*blockBytes+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	var requests, fetched atomic.Int64
	from := storetest.Intercept(storeWith(t, content, "a"), func(op, _ string, call func() error) error {
		if op == "ReadAt" {
			requests.Add(1)
		}
		return call()
	})
	object, _ := from.Stat(t.Context(), "a")
	file := Open(t.Context(), from, object, &fetched)
	defer file.Close()
	got, err := io.ReadAll(file)
	if err = errors.Join(err, file.CheckUnchanged()); err != nil || !bytes.Equal(got, content) ||
		requests.Load() != 4 || fetched.Load() != object.Size {
		t.Fatalf("%d bytes in %d requests: %v", len(got), requests.Load(), err)
	}
	across := make([]byte, 100)
	if _, err := file.ReadAt(across, blockBytes-50); err != nil || !bytes.Equal(across, content[blockBytes-50:][:100]) {
		t.Fatalf("reading back across two windows: %v", err)
	}

	if err := from.Put(t.Context(), "a", content[:5]); err != nil {
		t.Fatal(err)
	}
	shrunk := Open(t.Context(), from, object, &fetched)
	defer shrunk.Close()
	if _, err := io.ReadAll(shrunk); !errors.Is(err, errChanged) || !errors.Is(file.CheckUnchanged(), errChanged) {
		t.Fatalf("got %v and %v", err, file.CheckUnchanged())
	}
}

func FuzzParsePattern(f *testing.F) {
	f.Add(`a/[0-9]*\?.csv`, "a/1?.csv")
	f.Add(`[!a]/[z-a]`, "b")
	f.Fuzz(func(t *testing.T, text, key string) {
		if p, err := ParsePattern(text); err == nil && p.Match(key) && utf8.ValidString(key) &&
			!strings.HasPrefix(key, p.prefix) {
			t.Fatalf("%q matches %q, which a listing of %q would miss", text, key, p.prefix)
		}
	})
}
