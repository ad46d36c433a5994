package flow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Shard is one machine's share of a job that several run. The zero value is the whole job.
type Shard struct{ Index, Count int }

// ParseShard reads i/n, where i counts from 0 as in a Kubernetes Indexed Job.
func ParseShard(text string) (Shard, error) {
	first, second, _ := strings.Cut(text, "/")
	index, err1 := strconv.Atoi(first)
	count, err2 := strconv.Atoi(second)
	if err1 != nil || err2 != nil || index < 0 || index >= count {
		return Shard{}, fmt.Errorf("%q is no shard: expected i/n with i from 0 to n-1, as in 0/4", text)
	}
	return Shard{index, count}, nil
}

// Partial reports whether other machines do a part of the job.
func (s Shard) Partial() bool { return s.Count > 1 }

// Owns reports whether an object belongs to this shard. It hashes only the key, so that shards agree even if their
// listings differ.
func (s Shard) Owns(key string) bool {
	return !s.Partial() || xxh3.HashString(key)%uint64(s.Count) == uint64(s.Index)
}

// Share returns how many of total items fall to this shard.
func (s Shard) Share(total int64) int64 {
	if !s.Partial() {
		return total
	}
	share := total / int64(s.Count)
	if int64(s.Index) < total%int64(s.Count) {
		share++
	}
	return share
}
