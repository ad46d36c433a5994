package checkpoint_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"lakefeed/checkpoint"
)

var p0, p1 = checkpoint.Partition{Topic: "t"}, checkpoint.Partition{Topic: "t", ID: 1}

func move(from checkpoint.Offsets, p checkpoint.Partition, next int64) checkpoint.Move {
	return checkpoint.NewMove(from, map[checkpoint.Partition]checkpoint.Position{p: {Next: next}})
}

func TestAMoveNeedsItsOwnPartitionsUnchanged(t *testing.T) {
	base := move(nil, p0, 10).Seen()
	mine := move(base, p0, 20)

	next, err := mine.Apply(move(base, p1, 7).Seen())
	if err != nil || next[p0].Next != 20 || next[p1].Next != 7 || !mine.LandedIn(next) || mine.LandedIn(base) {
		t.Errorf("beside another partition's commit: got %v, %v", next, err)
	}
	for name, current := range map[string]checkpoint.Offsets{
		"moved on":            move(base, p0, 15).Seen(),
		"moved and come back": move(base, p0, 10).Seen(),
		"vanished":            {},
		"made already":        next,
	} {
		if _, err := mine.Apply(current); !errors.Is(err, checkpoint.ErrFenced) {
			t.Errorf("%s: got %v, want to be fenced", name, err)
		}
	}
}

func TestALogThatCannotBeResumedSaysWhy(t *testing.T) {
	origin := checkpoint.Origin{ClusterID: "c", TopicID: "t"}
	log := checkpoint.Log{Origin: origin, Start: 20, End: 30}
	for want, at := range map[string]checkpoint.Position{
		"offsets 10-19 are lost": {Origin: origin, Next: 10},
		"log ends at 30":         {Origin: origin, Next: 31},
		"recreated":              {Origin: checkpoint.Origin{ClusterID: "c", TopicID: "old"}, Next: 25},
		"cluster other":          {Origin: checkpoint.Origin{ClusterID: "other"}, Next: 25},
	} {
		if err := log.CheckResume(p0, at); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, next := range []int64{20, 30} {
		if err := log.CheckResume(p0, checkpoint.Position{Next: next}); err != nil {
			t.Error(err)
		}
	}
}

// storedMark is version 1 as released. Every later release must read it.
const storedMark = `{"version":1,"offsets":{"version":1,"topics":[` +
	`{"topic":"t","clusterId":"c","topicId":"i",` +
	`"partitions":[{"partition":0,"next":10,"lastOffset":8,"lastSum":77,"commit":"A"}]},` +
	`{"topic":"t","clusterId":"c","topicId":"j","partitions":[{"partition":1,"next":0,"commit":"B"}]}]},` +
	`"covers":[{"topic":"t","partition":0,"start":3,"routing":"r","tables":{"a.b":9}}],"sources":{"a.b":"a.public.b"}}`

func TestStoredForm(t *testing.T) {
	want := checkpoint.Mark{
		Offsets: checkpoint.Offsets{
			p0: {Commit: "A", Position: checkpoint.Position{
				Origin: checkpoint.Origin{ClusterID: "c", TopicID: "i"},
				Next:   10,
				Last:   checkpoint.Fingerprint{Offset: 8, Sum: 77},
			}},
			p1: {Commit: "B", Position: checkpoint.Position{Origin: checkpoint.Origin{ClusterID: "c", TopicID: "j"}}},
		},
		Covers: map[checkpoint.Partition]checkpoint.Cover{
			p0: {Start: 3, Routing: "r", Tables: map[string]int64{"a.b": 9}},
		},
		Sources: map[string]string{"a.b": "a.public.b"},
	}
	var got checkpoint.Mark
	if err := json.Unmarshal([]byte(storedMark), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if text, err := json.Marshal(want); err != nil || string(text) != storedMark {
		t.Errorf("wrote %s, %v", text, err)
	}
	err := json.Unmarshal([]byte(`{"version":2}`), &got.Offsets)
	if err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version: got %v", err)
	}
}

func FuzzStoredMark(f *testing.F) {
	f.Add([]byte(storedMark))
	f.Fuzz(func(t *testing.T, text []byte) {
		var first, second checkpoint.Mark
		if json.Unmarshal(text, &first) != nil {
			return
		}
		written, _ := json.Marshal(first)
		err := json.Unmarshal(written, &second)
		if again, _ := json.Marshal(second); err != nil || string(again) != string(written) {
			t.Fatalf("%s reads back as %s, %v", written, again, err)
		}
	})
}
