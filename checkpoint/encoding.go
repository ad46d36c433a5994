package checkpoint

import (
	"encoding/json"
	"fmt"
)

// storedVersion is raised when an older release would misread the record.
const storedVersion = 1

type storedOffsets struct {
	Version int           `json:"version"`
	Topics  []storedTopic `json:"topics"`
}

type storedTopic struct {
	Topic      string            `json:"topic"`
	ClusterID  string            `json:"clusterId,omitempty"`
	TopicID    string            `json:"topicId,omitempty"`
	Source     Source            `json:"source,omitzero"`
	Partitions []storedPartition `json:"partitions"`
}

// describes reports whether an entry can be listed under this topic, which states its origin and source once.
func (t *storedTopic) describes(p Partition, e Entry) bool {
	return t.Topic == p.Topic && Origin{t.ClusterID, t.TopicID} == e.Origin && t.Source == e.Source
}

type storedPartition struct {
	Partition  int32  `json:"partition"`
	Next       int64  `json:"next"`
	LastOffset int64  `json:"lastOffset,omitempty"`
	LastSum    uint32 `json:"lastSum,omitempty"`
	Commit     string `json:"commit"`
}

// MarshalJSON writes the stored form, which every table format keeps as text.
func (o Offsets) MarshalJSON() ([]byte, error) {
	stored := storedOffsets{Version: storedVersion, Topics: []storedTopic{}}
	var topic *storedTopic
	for _, p := range Sorted(o) {
		e := o[p]
		if topic == nil || !topic.describes(p, e) {
			stored.Topics = append(stored.Topics, storedTopic{
				Topic: p.Topic, ClusterID: e.Origin.ClusterID, TopicID: e.Origin.TopicID, Source: e.Source,
			})
			topic = &stored.Topics[len(stored.Topics)-1]
		}
		topic.Partitions = append(topic.Partitions, storedPartition{
			Partition: p.ID, Next: e.Next, LastOffset: e.Last.Offset, LastSum: e.Last.Sum, Commit: e.Commit,
		})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (o *Offsets) UnmarshalJSON(text []byte) error {
	var stored storedOffsets
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("the stored offsets are damaged: %w", err)
	}
	if err := checkVersion(stored.Version); err != nil {
		return err
	}
	*o = Offsets{}
	for _, topic := range stored.Topics {
		for _, p := range topic.Partitions {
			position := Position{Origin{topic.ClusterID, topic.TopicID}, p.Next, Fingerprint{p.LastOffset, p.LastSum}}
			(*o)[Partition{topic.Topic, p.Partition}] = Entry{position, p.Commit, topic.Source}
		}
	}
	return nil
}

func checkVersion(version int) error {
	if version != storedVersion {
		return fmt.Errorf("the stored offsets have version %d, and this lakefeed reads version %d; "+
			"use the release that wrote them, or a later one", version, storedVersion)
	}
	return nil
}
