package kafka

import (
	"cmp"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
)

// evenBalancer gives each partition to the subscriber with the fewest so far. kafka-go's own balancers start afresh
// with each topic, and so give every single-partition topic to the same member.
type evenBalancer struct{ wholeTopics bool }

// balancers are in order of preference. Every member knows the last, so that any mix of them can form a group.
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

func (b evenBalancer) AssignGroups(members []kafkago.GroupMember, partitions []kafkago.Partition) kafkago.GroupMemberAssignments {
	assignments := kafkago.GroupMemberAssignments{}
	subscribers := map[string][]string{}
	for _, m := range members {
		assignments[m.ID] = map[string][]int{}
		for _, topic := range m.Topics {
			subscribers[topic] = append(subscribers[topic], m.ID)
		}
	}
	load, owners := map[string]int{}, map[string]string{}
	for _, p := range slices.SortedFunc(slices.Values(partitions), func(a, b kafkago.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
	}) {
		if len(subscribers[p.Topic]) == 0 {
			continue
		}
		id := slices.MinFunc(subscribers[p.Topic], func(a, b string) int {
			return cmp.Or(cmp.Compare(load[a], load[b]), cmp.Compare(a, b))
		})
		if b.wholeTopics {
			id = cmp.Or(owners[p.Topic], id)
			owners[p.Topic] = id
		}
		assignments[id][p.Topic] = append(assignments[id][p.Topic], p.ID)
		load[id]++
	}
	return assignments
}
