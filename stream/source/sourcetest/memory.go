// Package sourcetest has the conformance suite of the source contract, and a source in memory for simulations.
// A new source passes Conformance. Start there, or at Memory.
package sourcetest

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream/source"
)

var origin = checkpoint.Origin{ClusterID: "memory"}

// Memory is a set of logs, and a group of the processes that read them. It is safe for concurrent use.
type Memory struct {
	lock sync.Mutex
	logs map[checkpoint.Partition][]events.Record
	// appended is closed, and replaced, when a record comes.
	appended     chan struct{}
	members      []*Member
	acknowledged source.Offsets
}

// NewMemory returns empty logs for the partitions.
func NewMemory(partitions ...checkpoint.Partition) *Memory {
	m := &Memory{
		logs: map[checkpoint.Partition][]events.Record{}, appended: make(chan struct{}), acknowledged: source.Offsets{},
	}
	for _, p := range partitions {
		m.logs[p] = nil
	}
	return m
}

// Append adds a record with the present time.
func (m *Memory) Append(p checkpoint.Partition, key, value []byte) {
	m.lock.Lock()
	defer m.lock.Unlock()
	record := events.Record{Offset: int64(len(m.logs[p])), Timestamp: time.Now().UnixMilli(), Key: key, Value: value}
	m.logs[p] = append(m.logs[p], record)
	close(m.appended)
	m.appended = make(chan struct{})
}

// Acknowledged returns the offsets that the members have last given.
func (m *Memory) Acknowledged() source.Offsets {
	m.lock.Lock()
	defer m.lock.Unlock()
	return maps.Clone(m.acknowledged)
}

// read returns a partition's records, and a channel that is closed when any partition has more.
func (m *Memory) read(p checkpoint.Partition) ([]events.Record, <-chan struct{}) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.logs[p], m.appended
}

func (m *Memory) partitions() []checkpoint.Partition {
	m.lock.Lock()
	defer m.lock.Unlock()
	return checkpoint.Sorted(m.logs)
}

// Member is one process's connection. It implements source.Source.
type Member struct {
	memory *Memory
	// BeforeRequest is called before each request, and may delay it or fail it.
	BeforeRequest func(name string) error
	// ChunkRecords is the most records that one chunk holds.
	ChunkRecords int

	// revoked is the Revoked channel of the present claim, or nil. The Memory's lock guards it.
	revoked chan struct{}
}

// Connect returns a source that has not joined the group yet.
func (m *Memory) Connect() *Member {
	return &Member{memory: m, BeforeRequest: func(string) error { return nil }, ChunkRecords: 100}
}

func (m *Member) Close() {}

func (m *Member) Discover(context.Context) (source.Listing, error) {
	return source.Listing{Partitions: m.memory.partitions(), Complete: true}, m.BeforeRequest("Discover")
}

func (m *Member) Logs(
	_ context.Context, partitions []checkpoint.Partition,
) (map[checkpoint.Partition]checkpoint.Log, error) {
	if err := m.BeforeRequest("Logs"); err != nil {
		return nil, err
	}
	logs := map[checkpoint.Partition]checkpoint.Log{}
	for _, p := range partitions {
		records, _ := m.memory.read(p)
		logs[p] = checkpoint.Log{Origin: origin, Stable: int64(len(records)), End: int64(len(records))}
	}
	return logs, nil
}

func (m *Member) OffsetsAt(_ context.Context, partitions []checkpoint.Partition, at time.Time) (source.Offsets, error) {
	offsets := source.Offsets{}
	for _, p := range partitions {
		records, _ := m.memory.read(p)
		offsets[p] = 0
		for _, record := range records {
			if record.Timestamp < at.UnixMilli() {
				offsets[p]++
			}
		}
	}
	return offsets, m.BeforeRequest("OffsetsAt")
}

func (m *Member) Recognises(_ context.Context, p checkpoint.Partition, known checkpoint.Fingerprint) (bool, error) {
	records, _ := m.memory.read(p)
	same := known.Offset >= int64(len(records)) || fingerprint(records[known.Offset]) == known
	return same, m.BeforeRequest("Recognises")
}

func fingerprint(record events.Record) checkpoint.Fingerprint {
	return checkpoint.Fingerprint{Offset: record.Offset, Sum: max(1, crc32.ChecksumIEEE(record.Value))}
}

func (m *Member) Fetch(ctx context.Context, from checkpoint.Positions, _ int, emit func(*source.Chunk) error) error {
	next := maps.Clone(from)
	for ctx.Err() == nil {
		_, appended := m.memory.read(checkpoint.Partition{})
		emitted := false
		for _, p := range checkpoint.Sorted(next) {
			chunk, err := m.fetchChunk(ctx, p, next[p].Next)
			if err != nil {
				return err
			}
			if chunk == nil {
				continue
			}
			next[p] = checkpoint.Position{Next: chunk.Next}
			emitted = true
			if err := emit(chunk); err != nil {
				return err
			}
		}
		if !emitted {
			select {
			case <-ctx.Done():
			case <-appended:
			}
		}
	}
	return ctx.Err()
}

// fetchChunk returns nil if the partition has no record at the offset yet.
func (m *Member) fetchChunk(ctx context.Context, p checkpoint.Partition, from int64) (*source.Chunk, error) {
	asked := time.Now()
	records, _ := m.memory.read(p)
	end := int64(len(records))
	switch {
	case ctx.Err() != nil || from == end:
		return nil, ctx.Err()
	case from > end:
		return nil, source.ErrLogChanged
	}
	_ = m.BeforeRequest("Fetch") // a fetch waits out failures
	next := min(from+int64(m.ChunkRecords), end)
	chunk := &source.Chunk{Partition: p, From: from, Next: next, Stable: end, Asked: asked}
	chunk.Payload = payload(records[from:next])
	return chunk, nil
}

type payload []events.Record

func (p payload) Size() int { return 100 * len(p) }

func (p payload) Release() {}

func (m *Member) NewUnpacker() source.Unpacker { return unpacker{} }

type unpacker struct{}

func (unpacker) Unpack(records []events.Record, chunk *source.Chunk, from int64, _ int) (source.Part, error) {
	rest := chunk.Payload.(payload)[from-chunk.From:]
	return source.Part{Records: append(records, rest...), Next: chunk.Next, Last: fingerprint(rest[len(rest)-1])}, nil
}

// Claim does not wait for the other members to give their partitions up, so two may read one at the same time.
func (m *Member) Claim(_ context.Context, topics []string, wholeTopics bool) (source.Claim, error) {
	if err := m.BeforeRequest("Claim"); err != nil {
		return source.Claim{}, err
	}
	partitions := m.memory.partitions()
	group := m.memory
	group.lock.Lock()
	defer group.lock.Unlock()
	if !slices.Contains(group.members, m) {
		group.members = append(group.members, m)
		group.revokeClaims()
	}
	if m.revoked == nil {
		m.revoked = make(chan struct{})
	}
	claim := source.Claim{Revoked: m.revoked}
	for i, p := range partitions {
		turn := i
		if wholeTopics {
			turn = slices.Index(topics, p.Topic)
		}
		if group.members[turn%len(group.members)] == m {
			claim.Partitions = append(claim.Partitions, p)
		}
	}
	return claim, nil
}

// revokeClaims ends every member's claim. The caller must hold the lock.
func (m *Memory) revokeClaims() {
	for _, member := range m.members {
		member.revokeClaim()
	}
}

func (m *Member) revokeClaim() {
	if m.revoked != nil {
		close(m.revoked)
		m.revoked = nil
	}
}

// Unclaim leaves the group. A test may call it for a member that has crashed or is frozen. That member is not told,
// and goes on with its partitions until Revoke.
func (m *Member) Unclaim() {
	group := m.memory
	group.lock.Lock()
	defer group.lock.Unlock()
	if i := slices.Index(group.members, m); i >= 0 {
		group.members = slices.Delete(group.members, i, i+1)
		group.revokeClaims()
	}
}

// Revoke ends the member's claim.
func (m *Member) Revoke() {
	m.memory.lock.Lock()
	defer m.memory.lock.Unlock()
	m.revokeClaim()
}

func (m *Member) CheckClaim(context.Context) error { return m.BeforeRequest("CheckClaim") }

func (m *Member) Acknowledge(_ context.Context, offsets source.Offsets) error {
	if err := m.BeforeRequest("Acknowledge"); err != nil {
		return err
	}
	m.memory.lock.Lock()
	defer m.memory.lock.Unlock()
	maps.Copy(m.memory.acknowledged, offsets)
	return nil
}
