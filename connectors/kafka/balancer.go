package kafka

import (
	"cmp"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
)

// evenBalancer gives each partition to the subscriber with the fewest so far. kafka-go's own balancers start afresh
// with each topic, and so give every single-partition topic to the same member.
type evenBalancer struct{ wholeTopics bool }

// balancers returns the balancers that a member offers, best first. Every member offers the last one, so members
// with different settings can still form a group.
func balancers(wholeTopics bool) []kafkago.GroupBalancer {
	if wholeTopics {
		return []kafkago.GroupBalancer{evenBalancer{wholeTopics: true}, evenBalancer{}}
	}
	return []kafkago.GroupBalancer{evenBalancer{}}
}

func (b evenBalancer) ProtocolName() string {
	if b.wholeTopics {
		return "lakefeed-whole-topics"
	}
	return "lakefeed-even"
}

func (evenBalancer) UserData() ([]byte, error) { return nil, nil }

func (b evenBalancer) AssignGroups(
	members []kafkago.GroupMember, partitions []kafkago.Partition,
) kafkago.GroupMemberAssignments {
	assignments := kafkago.GroupMemberAssignments{}
	subscribers := map[string][]string{}
	for _, m := range members {
		assignments[m.ID] = map[string][]int{}
		for _, topic := range m.Topics {
			subscribers[topic] = append(subscribers[topic], m.ID)
		}
	}
	partitionCounts := map[string]int{} // by member ID
	topicOwners := map[string]string{}
	byPartitionCount := func(a, b string) int {
		return cmp.Or(cmp.Compare(partitionCounts[a], partitionCounts[b]), cmp.Compare(a, b))
	}
	for _, p := range slices.SortedFunc(slices.Values(partitions), comparePartitions) {
		if len(subscribers[p.Topic]) == 0 {
			continue
		}
		owner := slices.MinFunc(subscribers[p.Topic], byPartitionCount)
		if b.wholeTopics {
			owner = cmp.Or(topicOwners[p.Topic], owner)
			topicOwners[p.Topic] = owner
		}
		assignments[owner][p.Topic] = append(assignments[owner][p.Topic], p.ID)
		partitionCounts[owner]++
	}
	return assignments
}

func comparePartitions(a, b kafkago.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
}
