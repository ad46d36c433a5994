package storetest

import (
	"testing"

	"lakefeed/connectors/store"
)

func TestMemoryConforms(t *testing.T) { Run(t, func(*testing.T) store.Store { return NewMemory() }) }
