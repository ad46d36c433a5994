package laketest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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
	// Most faults show within a few commits. Every fifth seed runs long enough for old ones to be pruned many times.
	shortRunSteps, longRunSteps = 10, 35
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
	// logs are the source: an object of Batch at each offset.
	logs [simulatedPartitions][]string
	// late are requests that were reported as failed, and land afterwards.
	late      []func() error
	processes [3]*process
	frozen    int
	// full is how many more writes find the disk full, while reads and deletes work.
	full    int
	faults  bool
	offsets [simulatedPartitions]int64
}

// process keeps its handle and writer between steps, as the daemon does.
type process struct {
	table         lake.Table
	writer        lake.Writer
	seen          checkpoint.Offsets
	lock          sync.Mutex
	busy, crashed bool
}

// Simulate checks that, whatever the faults, a table's rows are exactly those
// of the records below its offsets, and that offsets never go back.
func Simulate(t *testing.T, formats ...Format) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{t: t, format: formats[seed%uint64(len(formats))], random: rand.New(rand.NewPCG(seed, 0)), schema: Orders, store: storetest.NewMemory()}
			if s.random.IntN(3) == 0 {
				s.schema = Orders.Project([]int{1, 2, 3})
			}
			s.faults = true
			steps := shortRunSteps
			if seed%5 == 0 {
				steps = longRunSteps
			}
			for range steps {
				s.step()
				s.check()
			}
			// Without faults, every partition can go on.
			s.faults, s.processes[0] = false, nil
			for id := range int32(simulatedPartitions) {
				must(t, s.write(s.process(0), id))
			}
			s.check()
		})
	}
}

func (s *simulation) process(i int) *process {
	if s.processes[i] == nil || s.processes[i].crashed && !s.processes[i].busy {
		p := &process{}
		p.table = s.format.Open(storetest.Intercept(s.store, func(op, _ string, call func() error) error { return s.request(p, op, call) })).Table(Name)
		s.processes[i] = p
	}
	return s.processes[i]
}

func (s *simulation) request(p *process, op string, call func() error) error {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.crashed {
		return errCrashed
	}
	if !s.faults {
		return call()
	}
	if writes := op == "Put" || op == "PutIfAbsent" || op == "Commit"; writes && (s.full > 0 || s.random.IntN(200) == 0) {
		s.full = cmp.Or(s.full, 8) - 1
		return store.ErrUnavailable
	}
	// Most can go wrong around the request that commits.
	odds := 300
	if op == "PutIfAbsent" {
		odds = 24
	}
	switch s.random.IntN(odds) {
	case 0:
		return store.ErrUnavailable
	case 1:
		_ = call()
		return store.ErrUnavailable
	case 2:
		if op != "PutIfAbsent" && op != "Put" && op != "Delete" {
			break
		}
		s.late = append(s.late, call)
		return store.ErrUnavailable
	case 3:
		if p.crashed = true; s.random.IntN(2) == 0 {
			_ = call()
		}
		return errCrashed
	case 4, 5:
		s.freeze()
	case 6, 7:
		defer s.freeze()
	}
	return call()
}

func (s *simulation) freeze() {
	if s.frozen++; s.frozen <= 2 {
		for range 1 + s.random.IntN(4) {
			s.step()
		}
	}
	s.frozen--
}

func (s *simulation) step() {
	if len(s.late) > 0 && s.random.IntN(2) == 0 {
		_, s.late = s.late[0](), s.late[1:]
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
		// Everything before the pass is old enough to go, and nothing after it.
		time.Sleep(2 * time.Millisecond)
		_, err = p.table.Maintain(s.t.Context(), lake.Policy{Retention: time.Nanosecond, KeepSnapshots: 1 + s.random.IntN(4), OrphanAge: time.Nanosecond})
		time.Sleep(2 * time.Millisecond)
	} else if err = s.write(p, s.random.Int32N(simulatedPartitions)); err != nil {
		p.stopWriting()
	}
	for _, expected := range []error{nil, errCrashed, store.ErrUnavailable, checkpoint.ErrFenced, lake.ErrConflict} {
		if errors.Is(err, expected) {
			return
		}
	}
	s.t.Errorf("a process would stop for good: %v", err)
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
		state, err := p.table.Load(ctx)
		if err == nil {
			err = errors.Join(state.Lost, p.table.Repair(ctx))
		}
		if err == nil {
			p.writer, err = p.table.NewWriter(ctx, s.format.Layout)
		}
		if p.seen = state.Offsets; err != nil {
			return err
		}
	}
	partition := checkpoint.Partition{Topic: "orders", ID: id}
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

func (s *simulation) record(id int32) string {
	key := s.random.IntN(simulatedKeys)*simulatedPartitions + int(id)
	if len(s.schema.Key) > 0 && s.random.IntN(4) == 0 {
		return fmt.Sprintf(`-{"id":%d}`, key)
	}
	return Order(key, []string{"east", "west"}[s.random.IntN(2)], fmt.Sprint(len(s.logs[id])))
}

func (s *simulation) check() {
	table := s.format.Open(s.store).Table(Name)
	if state, err := table.Load(s.t.Context()); err == nil && state.Schema == nil && s.offsets == [simulatedPartitions]int64{} {
		return
	}
	state, got := Rows(s.t, table)
	must(s.t, state.Lost)
	want := map[int]string{}
	for id, log := range s.logs {
		next := state.Offsets[checkpoint.Partition{Topic: "orders", ID: int32(id)}].Next
		if next < s.offsets[id] {
			s.t.Fatalf("partition %d went back from %d to %d", id, s.offsets[id], next)
		}
		s.offsets[id] = next
		for _, record := range log[:next] {
			key := len(want)
			if n, _ := fmt.Sscanf(record, `-{"id":%d`, &key); n == 1 {
				delete(want, key)
				continue
			} else if len(s.schema.Key) > 0 {
				_, _ = fmt.Sscanf(record, `{"id":%d`, &key)
			}
			want[key] = record
		}
	}
	if sorted := slices.Sorted(maps.Values(want)); !slices.Equal(got, sorted) {
		s.t.Fatalf("at offsets %v:\n got %v\nwant %v", s.offsets, got, sorted)
	}
}
