package local_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/local"
	"lakefeed/connectors/store/storetest"
)

func open(t *testing.T, root string) store.Store {
	s, err := local.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, filepath.Join(t.TempDir(), "new")) })
}

func TestKeysStayInsideTheRoot(t *testing.T) {
	root := filepath.Join(t.TempDir(), "root")
	s := open(t, root)
	for _, key := range []string{"../out", "a/../../out", "/out"} {
		if err := s.Put(t.Context(), key, nil); err == nil {
			t.Errorf("%s was written", key)
		}
	}
	if _, inside := s.Key("file://" + root + "/../out"); inside {
		t.Error("an address above the root has a key")
	}
	for _, url := range []string{root + "/a", "file:" + root + "/a"} {
		if key, inside := s.Key(url); key != "a" || !inside {
			t.Errorf("Key(%s) = %q, %v", url, key, inside)
		}
	}
}

func TestListingIsInKeyOrderAndEndsAtALoop(t *testing.T) {
	root := t.TempDir()
	s := open(t, root)
	want := []string{"a.txt", "a/b", "a0"}
	for _, key := range want {
		if err := s.Put(t.Context(), key, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(root, "a"), filepath.Join(root, "a", "loop")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for object, err := range s.List(t.Context(), "") {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, object.Key)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
