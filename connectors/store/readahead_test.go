package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
)

// smallestBlock is what a ReadAhead without memory fetches at once.
const smallestBlock = 128 << 10

func storeNoise(t *testing.T, sizes ...int) (s store.Store, objects []store.Object, contents [][]byte) {
	t.Helper()
	s = storetest.NewMemory()
	noise := rand.NewChaCha8([32]byte{})
	for i, size := range sizes {
		key, content := fmt.Sprint("object", i), make([]byte, size)
		_, _ = noise.Read(content)
		if err := s.Put(t.Context(), key, content); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, store.Object{Key: key, Size: int64(size)})
		contents = append(contents, content)
	}
	return s, objects, contents
}

func TestReadAheadIsRightInAnyOrder(t *testing.T) {
	s, objects, contents := storeNoise(t, 20*smallestBlock+7, 0, 1, smallestBlock, smallestBlock+1, 15*smallestBlock)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		ahead := store.NewReadAhead(t.Context(), s, objects, int64(seed%3)*20*smallestBlock)
		for step := range 120 {
			// Mostly onwards through the objects, and sometimes back.
			i := max(step/20-random.IntN(8)/7, 0)
			offset, length := int64(random.IntN(len(contents[i])+1)), 1+random.IntN(3*smallestBlock)
			got, want := make([]byte, length), make([]byte, length)
			n, err := ahead.Object(i).ReadAt(got, offset)
			wantN, wantErr := bytes.NewReader(contents[i]).ReadAt(want, offset)
			if n != wantN || !errors.Is(err, wantErr) || !bytes.Equal(got[:n], want[:n]) {
				t.Fatalf("seed %d: object %d at %d gave %d bytes and %v; want the stored %d and %v",
					seed, i, offset, n, err, wantN, wantErr)
			}
		}
		ahead.Close()
	}
}

func TestReadAheadFetchesEachBlockOnce(t *testing.T) {
	const blocks = 20
	s, objects, contents := storeNoise(t, blocks*smallestBlock, blocks*smallestBlock)
	var requests atomic.Int64
	ahead := store.NewReadAhead(t.Context(), storetest.Intercept(s, func(_, _ string, call func() error) error {
		requests.Add(1)
		return call()
	}), objects, 0)
	for i, object := range objects {
		if _, err := ahead.Object(i).ReadAt(make([]byte, 8), object.Size-8); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(io.NewSectionReader(ahead.Object(i), 0, object.Size))
		if err != nil || !bytes.Equal(got, contents[i]) {
			t.Fatalf("object %d gave %d bytes that are not the stored ones, and %v", i, len(got), err)
		}
	}
	ahead.Close()
	if got, want := requests.Load(), int64(len(objects)*(blocks+1)); got != want {
		t.Errorf("made %d requests; want %d, for each block and tail", got, want)
	}
}

func TestReadAheadReportsAFailedFetchToItsReader(t *testing.T) {
	s, objects, _ := storeNoise(t, 10, 10)
	refused := errors.New("refused")
	ahead := store.NewReadAhead(t.Context(), storetest.Intercept(s, func(_, key string, call func() error) error {
		if key == objects[1].Key {
			return refused
		}
		return call()
	}), objects, 0)
	defer ahead.Close()
	for i, want := range []error{nil, refused} {
		if _, err := ahead.Object(i).ReadAt(make([]byte, 10), 0); !errors.Is(err, want) {
			t.Errorf("object %d gave %v; want %v", i, err, want)
		}
	}
}
