package hudi

import (
	"testing"

	"lakefeed/lake/keys/keystest"
)

func TestKeyIndexConforms(t *testing.T) {
	for _, kind := range []Type{MergeOnRead, CopyOnWrite} {
		t.Run(string(kind), func(t *testing.T) {
			keystest.RunFormat(t, formatOf(Options{Type: kind, Buckets: 2}))
		})
	}
}
