package sourcetest

import (
	"testing"

	"lakefeed/stream/source"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	Conformance(t, func(*testing.T) Fixture {
		memory := NewMemory(Partitions...)
		return Fixture{
			Connect:      func() source.Source { return memory.Connect() },
			Append:       memory.Append,
			Acknowledged: memory.Acknowledged,
		}
	})
}
