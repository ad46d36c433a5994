package flow

import (
	"fmt"
	"slices"
	"testing"
)

func TestShardsDivideTheInput(t *testing.T) {
	owned, shared := make([]int, 3), int64(0)
	for i := range owned {
		shard, err := ParseShard(fmt.Sprintf("%d/3", i))
		if err != nil {
			t.Fatal(err)
		}
		for key := range 3000 {
			if shard.Owns(fmt.Sprint("in/", key)) {
				owned[i]++
			}
		}
		shared += shard.Share(11)
	}
	if owned[0]+owned[1]+owned[2] != 3000 || slices.Min(owned) < 900 || shared != 11 {
		t.Errorf("the shards own %v and share %d", owned, shared)
	}
	for _, bad := range []string{"3/3", "-1/3", "1", "0/0", "a/b"} {
		if _, err := ParseShard(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
