package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Partition names one ordered log of a source, such as a Kafka partition.
type Partition struct {
	Topic string
	ID    int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.ID) }

// Compare orders partitions by topic, then number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.ID, other.ID))
}

// Sorted returns the keys of a map of partitions in order.
func Sorted[V any](m map[Partition]V) []Partition {
	return slices.SortedFunc(maps.Keys(m), Partition.Compare)
}

// Origin tells a topic from an earlier one of the same name. A field is empty where
// the broker is too old to report it.
type Origin struct {
	ClusterID string
	TopicID   string
}

// Fingerprint recognises a record, to notice a log that was cut and refilled.
// The zero value stands for no record.
type Fingerprint struct {
	Offset int64
	Sum    uint32 // never 0
}

// Position is how far a partition has been applied.
type Position struct {
	Origin Origin
	// Next is the first offset not yet applied.
	Next int64
	// Last is the newest record applied.
	Last Fingerprint
}

// Matches reports whether two origins can be the same topic.
func (o Origin) Matches(other Origin) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return agree(o.ClusterID, other.ClusterID) && agree(o.TopicID, other.TopicID)
}

// Entry is a stored Position.
type Entry struct {
	Position
	// Commit is the id of the Move that wrote the entry.
	Commit string
	// Source is where the table's rows came from, as far as that commit knew.
	Source Source
}

// Offsets is the checkpoint of one table. It is never changed once shared.
type Offsets map[Partition]Entry
