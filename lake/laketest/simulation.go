package laketest

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

var seeds = flag.Uint64("seeds", 30, "how many seeds the fault simulation runs; -run Simulation/17 repeats one")

const (
	simulatedPartitions = 2
	simulatedKeys       = 12
	// Most faults show within a few commits. Every fifth seed runs long enough to prune old commits many times.
	shortRunSteps = 10
	longRunSteps  = 35
)

var errCrashed = errors.New("the process has crashed")

// simulation runs writers and maintainers, one at a time, on a store that fails
// them. A process is frozen by running others in the middle of one of its requests.
type simulation struct {
	t      *testing.T
	format Format
	random *rand.Rand
	schema *rows.Schema
	store  store.Store
	// logs are the source's partitions. At each offset is a JSON object, as the function Batch takes it.
	logs [simulatedPartitions][]string
	// late are requests that were reported as failed, and land afterwards.
	late      []func() error
	processes [3]*process
	// frozen counts the processes that are in the middle of a request.
	frozen int
	// diskFullFor is how many more writes find the disk full, while reads and deletes work.
	diskFullFor int
	// faults is set while faults are injected.
	faults bool
	// offsets are those that the last check found.
	offsets [simulatedPartitions]int64
}

// process keeps its handle and writer between steps, as the daemon does.
type process struct {
	table  lake.Table
	writer lake.Writer
	// seen are the offsets that its next commit builds on.
	seen checkpoint.Offsets
	// lock makes its concurrent requests take turns.
	lock sync.Mutex
	// busy is set during its step.
	busy    bool
	crashed bool
}

// Simulate checks that, whatever the faults, a table's rows are exactly those
// of the records below its offsets, and that offsets never go back.
func Simulate(t *testing.T, formats ...Format) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, formats[seed%uint64(len(formats))], seed)
		})
	}
}

func simulate(t *testing.T, f Format, seed uint64) {
	s := &simulation{
		t:      t,
		format: f,
		random: rand.New(rand.NewPCG(seed, 0)),
		schema: Orders,
		store:  storetest.NewMemory(),
		faults: true,
	}
	if s.random.IntN(3) == 0 {
		s.schema = ordersLog
	}
	steps := shortRunSteps
	if seed%5 == 0 {
		steps = longRunSteps
	}
	for range steps {
		s.step()
		s.check()
	}

	// Without faults, a new process can go on with every partition.
	s.faults = false
	s.processes[0] = nil
	for id := range int32(simulatedPartitions) {
		must(t, s.write(s.process(0), id))
	}
	s.check()
}

// process returns process i. It starts a new one if there is none, or if the old one has crashed and ended its step.
func (s *simulation) process(i int) *process {
	if p := s.processes[i]; p != nil && (!p.crashed || p.busy) {
		return p
	}
	p := &process{}
	faulty := storetest.Intercept(s.store, func(op, _ string, call func() error) error {
		return s.request(p, op, call)
	})
	p.table = s.format.Open(faulty).Table(Name)
	s.processes[i] = p
	return p
}

// request makes a store request of a process, perhaps with a fault.
func (s *simulation) request(p *process, op string, call func() error) error {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.crashed {
		return errCrashed
	}
	if !s.faults {
		return call()
	}
	writes := op == "Put" || op == "PutIfAbsent" || op == "Commit"
	if writes && (s.diskFullFor > 0 || s.random.IntN(200) == 0) {
		s.diskFullFor = cmp.Or(s.diskFullFor, 8) - 1
		return store.ErrUnavailable
	}
	// Faults are most likely at the request that commits, where they matter most.
	odds := 300
	if op == "PutIfAbsent" {
		odds = 24
	}
	switch s.random.IntN(odds) {
	case 0: // the request is lost
		return store.ErrUnavailable
	case 1: // the reply is lost
		_ = call()
		return store.ErrUnavailable
	case 2: // the request arrives late
		if op != "PutIfAbsent" && op != "Put" && op != "Delete" {
			break
		}
		s.late = append(s.late, call)
		return store.ErrUnavailable
	case 3: // the process crashes before or after it
		p.crashed = true
		if s.random.IntN(2) == 0 {
			_ = call()
		}
		return errCrashed
	case 4, 5: // the process freezes before it
		s.freeze()
	case 6, 7: // the process freezes after it
		defer s.freeze()
	}
	return call()
}

// freeze runs a few steps of other processes, unless all three are now frozen.
func (s *simulation) freeze() {
	s.frozen++
	if s.frozen <= 2 {
		for range 1 + s.random.IntN(4) {
			s.step()
		}
	}
	s.frozen--
}

// step lets one process commit some records, or make a pass.
func (s *simulation) step() {
	if len(s.late) > 0 && s.random.IntN(2) == 0 {
		_ = s.late[0]() // nobody waits for the reply
		s.late = s.late[1:]
	}
	p := s.process(s.random.IntN(len(s.processes)))
	if p.busy {
		return
	}
	p.busy = true
	defer func() { p.busy = false }()
	var err error
	if s.random.IntN(4) == 0 {
		p.stopWriting()
		err = s.maintain(p)
	} else {
		err = s.write(p, s.random.Int32N(simulatedPartitions))
	}
	if err != nil {
		p.stopWriting()
	}
	for _, expected := range []error{nil, errCrashed, store.ErrUnavailable, checkpoint.ErrFenced, lake.ErrConflict} {
		if errors.Is(err, expected) {
			return
		}
	}
	s.t.Errorf("a process would stop for good: %v", err)
}

func (s *simulation) maintain(p *process) error {
	policy := lake.Policy{Retention: time.Nanosecond, KeepSnapshots: 1 + s.random.IntN(4), OrphanAge: time.Nanosecond}
	// Everything before the pass is old enough to go, and nothing after it.
	time.Sleep(2 * time.Millisecond)
	_, err := p.table.Maintain(s.t.Context(), policy)
	time.Sleep(2 * time.Millisecond)
	return err
}

func (p *process) startWriting(ctx context.Context, layout lake.Layout) error {
	state, err := p.table.Load(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(state.Lost, p.table.Repair(ctx)); err != nil {
		return err
	}
	p.seen = state.Offsets
	p.writer, err = p.table.NewWriter(ctx, layout)
	return err
}

func (p *process) stopWriting() {
	if p.writer != nil {
		p.writer.Discard()
		p.writer = nil
	}
}

// write commits a partition's next few records. Any process may take any partition, as after a rebalance.
func (s *simulation) write(p *process, id int32) error {
	ctx := s.t.Context()
	if p.writer == nil {
		if err := p.startWriting(ctx, s.format.Layout); err != nil {
			return err
		}
	}
	partition := topicPartition(id)
	from := p.seen[partition].Next
	to := from + 1 + s.random.Int64N(6)
	for int64(len(s.logs[id])) < to {
		s.logs[id] = append(s.logs[id], s.record(id))
	}
	if err := p.writer.Write(ctx, []rows.Batch{Batch(s.t, s.schema, s.logs[id][from:to]...)}); err != nil {
		return err
	}
	move := checkpoint.NewMove(p.seen, map[checkpoint.Partition]checkpoint.Position{partition: {Next: to}})
	if err := p.writer.Commit(ctx, move); err != nil {
		if errors.Is(err, checkpoint.ErrFenced) {
			if state, _ := s.format.Open(s.store).Table(Name).Load(ctx); move.LandedIn(state.Offsets) {
				s.t.Errorf("a commit that landed was reported as refused: %v", err)
			}
		}
		return err
	}
	p.seen = move.Seen()
	return nil
}

// record makes up the next record of a partition. Each key belongs to one partition.
func (s *simulation) record(id int32) string {
	key := s.random.IntN(simulatedKeys)*simulatedPartitions + int(id)
	if len(s.schema.Key) > 0 && s.random.IntN(4) == 0 {
		return fmt.Sprintf(`-{"id":%d}`, key)
	}
	return Order(key, []string{"east", "west"}[s.random.IntN(2)], fmt.Sprint(len(s.logs[id])))
}

// check compares the table with the records below its offsets.
func (s *simulation) check() {
	table := s.format.Open(s.store).Table(Name)
	neverCommitted := s.offsets == [simulatedPartitions]int64{}
	if state, err := table.Load(s.t.Context()); err == nil && state.Schema == nil && neverCommitted {
		return
	}
	state, got := Rows(s.t, table)
	must(s.t, state.Lost)
	want := map[int]string{}
	for id, log := range s.logs {
		next := state.Offsets[topicPartition(int32(id))].Next
		if next < s.offsets[id] {
			s.t.Fatalf("partition %d went back from %d to %d", id, s.offsets[id], next)
		}
		s.offsets[id] = next
		for _, record := range log[:next] {
			s.apply(want, record)
		}
	}
	if sorted := slices.Sorted(maps.Values(want)); !slices.Equal(got, sorted) {
		s.t.Fatalf("at offsets %v:\n got %v\nwant %v", s.offsets, got, sorted)
	}
}

// apply makes a record's change to some rows, which are held by their ids, or by their order in a table without a key.
func (s *simulation) apply(model map[int]string, record string) {
	if len(s.schema.Key) == 0 {
		model[len(model)] = record
		return
	}
	object, deleted := strings.CutPrefix(record, "-")
	var id int
	_, err := fmt.Sscanf(object, `{"id":%d`, &id)
	must(s.t, err)
	if deleted {
		delete(model, id)
	} else {
		model[id] = record
	}
}
