package stream_test

// The simulation runs real pipelines, with their real table formats, on a store and a source in memory. A seed picks
// the changes, the failed requests, and the crashes, freezes, restarts, rebalances and rollbacks between them.

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/stream"
	"lakefeed/stream/source/sourcetest"
)

var (
	seeds     = flag.Uint64("pipeline-seeds", 40, "how many seeds the simulation runs in each format")
	firstSeed = flag.Uint64("first-seed", 0, "the first of those seeds")
	showTrace = flag.Bool("trace", false, "print every event of a simulation that fails")
)

var tableFormats = []string{"iceberg", "paimon", "hudi"}

const maxProcesses = 3

type simulation struct {
	*testing.T
	*scheduler
	format   string
	store    store.Store
	database *database
	// tables are those that get changes. With just one, the configuration names it.
	tables    []string
	processes []*process
	started   int
	// network has the writes that were reported as failed, and have yet to land.
	network sync.WaitGroup
	// backup is a copy of one table's folder, and rolledBack says that a table has been set back.
	backup     *folderCopy
	rolledBack bool
}

// process is one life of the daemon.
type process struct {
	id     int
	member *sourcetest.Member
	stop   context.CancelFunc
	// err is set before done is.
	err           error
	done, crashed atomic.Bool
	stopped       bool
	frozenUntil   time.Time

	network *sync.WaitGroup
	// lateSender stands in for the process in its late writes, which land even if it crashes.
	lateSender *process
}

func (p *process) crash() {
	p.crashed.Store(true)
	p.member.Unclaim()
	p.stop()
}

func chosenSeeds() []uint64 {
	if testing.Short() {
		return []uint64{1, 2, 3, 4, 5, 6, 7, 8}
	}
	var chosen []uint64
	for i := range *seeds {
		chosen = append(chosen, *firstSeed+i)
	}
	return chosen
}

func TestSimulation(t *testing.T) {
	for _, format := range tableFormats {
		t.Run(format, func(t *testing.T) {
			for _, seed := range chosenSeeds() {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					simulate(t, format, seed)
				})
			}
		})
	}
}

// In this seed a frozen process wakes up, and misses a row that its successor has deleted.
func TestAFencedWriterMakesNoDeadLetter(t *testing.T) { simulate(t, "paimon", 8539) }

func TestASeedReplaysOneRun(t *testing.T) {
	for _, format := range tableFormats {
		all := chosenSeeds()
		for _, seed := range all[:len(all)/4] {
			t.Run(fmt.Sprint(format, "/", seed), func(t *testing.T) {
				t.Parallel()
				first, second := simulate(t, format, seed), simulate(t, format, seed)
				for i := range min(len(first), len(second)) {
					if first[i] != second[i] {
						t.Fatalf("after\n%s\none run has\n%s\nand another\n%s",
							strings.Join(first[max(0, i-8):i], "\n"), first[i], second[i])
					}
				}
			})
		}
	}
}

// simulate runs one seed, and returns its trace.
func simulate(t *testing.T, format string, seed uint64) (trace []string) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := &simulation{
			T: t, scheduler: newScheduler(random), format: format,
			store: storetest.NewMemory(), database: newDatabase(random),
			tables: []string{keylessTable, keyedTable, haltingTable},
		}
		if random.IntN(6) == 0 {
			s.tables = s.tables[:1]
		}
		defer s.shutDown()

		// Most faults show within a few commits. Some seeds run long enough for maintenance to take part.
		steps := 5
		if seed%50 == 0 {
			steps = 60
		}
		s.faultOdds = 8 << random.IntN(3)
		for range steps {
			s.step()
		}
		s.checkInvariants()
		s.settle()
		trace = s.trace
	})
	return trace
}

// step changes the source, disturbs the daemons, and lets them run for about the time between two commits.
func (s *simulation) step() {
	for range 1 + s.random.IntN(8) {
		s.database.change(s.tables[s.random.IntN(len(s.tables))])
		synctest.Wait() // or a fetch that this record wakes would race with the next
	}
	if len(s.processes) == 0 {
		s.start(s.random.IntN(3) == 0, false)
		synctest.Wait()
	}
	p := s.processes[s.random.IntN(len(s.processes))]
	switch s.random.IntN(12) {
	case 0, 1:
		if len(s.processes) < maxProcesses {
			s.start(s.random.IntN(3) == 0, false)
		}
	case 2:
		s.record(fmt.Sprint("kill ", p.id))
		p.crash()
	case 3:
		s.record(fmt.Sprint("stop ", p.id))
		p.stopped = true
		p.stop()
	case 4:
		// The group goes on without the process, which wakes up still believing that it has its partitions.
		s.record(fmt.Sprint("freeze ", p.id))
		p.frozenUntil = time.Now().Add(s.upTo(6 * time.Second))
		p.member.Unclaim()
		s.start(s.random.IntN(3) == 0, false)
	case 5:
		s.record(fmt.Sprint("revoke ", p.id))
		p.member.Revoke()
	case 6, 7, 8:
		s.copyOrRestoreTable()
	}
	s.runUntil(s.upTo(4*time.Second), func() bool { return false })
	s.collectEnded()
}

func (s *simulation) upTo(most time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(most)))
}

// settle ends the faults, and checks that the tables catch up: first beside a halted one, and then after its remedy.
func (s *simulation) settle() {
	s.faultOdds = 0
	s.endProcesses()
	if s.database.misfits > 0 {
		_ = s.catchUp(false) // collectEnded has checked that the error, if any, is the halt
		s.checkCaughtUp(keylessTable, keyedTable)
	}
	s.must(s.catchUp(true))
	s.checkCaughtUp(s.tables...)
	s.checkDeadLetters(s.database.ends())
	for p, end := range s.database.ends() {
		if acknowledged := s.database.Acknowledged()[p]; acknowledged != end {
			s.fatalf("%s is acknowledged up to %d, and ends at %d", p, acknowledged, end)
		}
	}
}

func (s *simulation) catchUp(rejectsMisfits bool) error {
	p := s.start(rejectsMisfits, true)
	s.runUntil(10*time.Minute, p.done.Load)
	if !p.done.Load() {
		s.fatalf("a pipeline without faults does not catch up")
	}
	s.collectEnded()
	return p.err
}

// start runs a new process. With rejectsMisfits, a change that would halt its table becomes a dead letter.
func (s *simulation) start(rejectsMisfits, untilCaughtUp bool) *process {
	s.started++
	ctx, stop := context.WithCancel(s.Context())
	p := &process{id: s.started, member: s.database.Connect(), stop: stop, network: &s.network}
	p.lateSender = &process{id: -p.id}
	s.processes = append(s.processes, p)
	s.record(fmt.Sprint("start ", p.id, ", rejecting misfits: ", rejectsMisfits))

	p.member.ChunkRecords = 1 + s.random.IntN(6)
	p.member.BeforeRequest = func(name string) error {
		return map[fault]error{refused: store.ErrUnavailable, crashesBefore: errCrashed}[s.pass(p, sourceRequest, name)]
	}
	objects := storetest.Intercept(s.store, func(op, key string, call func() error) error {
		return s.request(p, op, key, call)
	})
	to := stream.Lake{Store: objects, Warehouse: s.openWarehouse(objects)}
	pipeline := stream.New(s.settings(rejectsMisfits), p.member, to, zap.NewNop())
	pipeline.HoldStages(func(stage string) { s.pass(p, stageTurn, stage) })
	go func() {
		p.err = pipeline.Run(ctx, stream.Options{Memory: 64 << 20, UntilCaughtUp: untilCaughtUp})
		p.stopped = p.stopped || !pipeline.Status().Started
		p.done.Store(true)
		s.pass(p, stageTurn, "exit")
	}()
	return p
}

func (s *simulation) settings(rejectsMisfits bool) *stream.Settings {
	keys := "commit: {interval: 1s}"
	if s.random.IntN(4) == 0 {
		keys = "commit: {interval: 1s, size: 1}" // every part is flushed, and brings a commit forward
	}
	if rejectsMisfits {
		keys += ", onError: deadLetter"
	}
	lakeKeys := "format: " + s.format
	if len(s.tables) == 1 {
		lakeKeys += ", table: " + s.tables[0]
	}
	return simulatedSettings(s.T, fmt.Sprintf(`pipelines: [{name: test, format: debezium, %s,
		columns: {types: {n: long}},
		kafka: {brokers: ["unused:1"], topics: [one, two]}, lake: {warehouse: unused, %s}}]`, keys, lakeKeys))
}

// settingsCache saves parsing the few configurations again for each seed.
var settingsCache sync.Map

func simulatedSettings(t testing.TB, text string) *stream.Settings {
	if cached, found := settingsCache.Load(text); found {
		return cached.(*stream.Settings)
	}
	config, err := configs.Parse("test.yaml", []byte(strings.Join(strings.Fields(text), " ")))
	if err != nil {
		t.Fatal(err)
	}
	all, err := stream.Prepare(config, "test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	settingsCache.Store(text, all[0])
	return all[0]
}

func (s *simulation) openWarehouse(objects store.Store) lake.Warehouse {
	return warehouseOf(s.format, objects)
}

// collectEnded forgets the processes that have ended, and fails if one did so for no good reason.
func (s *simulation) collectEnded() {
	s.processes = slices.DeleteFunc(s.processes, func(p *process) bool {
		if p.crashed.Load() {
			return true
		}
		if !p.done.Load() {
			return false
		}
		for _, err := range leafErrors(p.err) {
			// An outage may fail a start, or the last commit of a stop.
			isOutage := p.stopped && (retry.IsTransient(err) || errors.Is(err, context.Canceled))
			if !isOutage && !strings.Contains(err.Error(), "table "+haltingTable+" stopped") {
				s.fatalf("process %d ended for good: %v", p.id, p.err)
			}
		}
		return true
	})
}

// leafErrors returns the errors that Run has joined.
func leafErrors(err error) []error {
	if err == nil {
		return nil
	}
	return errors.Unwrap(err).(interface{ Unwrap() []error }).Unwrap()
}

// endProcesses stops or kills them all, and lets the late writes land.
func (s *simulation) endProcesses() {
	for _, p := range s.processes {
		if s.random.IntN(2) == 0 {
			p.crash()
		} else {
			p.stopped = true
			p.stop()
		}
	}
	s.runUntil(5*time.Minute, func() bool {
		s.collectEnded()
		return len(s.processes) == 0
	})
	if len(s.processes) > 0 {
		s.fatalf("process %d does not stop", s.processes[0].id)
	}
	s.runUntil(7*time.Second, func() bool { return false })
}

// shutDown lets every goroutine end, also after a failure.
func (s *simulation) shutDown() {
	for _, p := range s.processes {
		p.crash()
	}
	s.runUntil(10*time.Minute, func() bool { return false })
	s.network.Wait()
}

type folderCopy struct {
	folder  string
	objects map[string][]byte
}

// copyOrRestoreTable copies a table's folder, or puts the last copy back while no daemon runs. That is a rollback, or
// the table's removal if it did not exist then.
func (s *simulation) copyOrRestoreTable() {
	if s.backup == nil {
		s.backup = s.copyTable(s.tables[s.random.IntN(len(s.tables))])
		return
	}
	s.endProcesses()
	s.record("restore " + s.backup.folder)
	s.must(store.DeleteAll(s.Context(), s.store, s.backup.folder))
	for _, key := range slices.Sorted(maps.Keys(s.backup.objects)) {
		s.must(s.store.Put(s.Context(), key, s.backup.objects[key]))
	}
	s.backup, s.rolledBack = nil, true
	s.start(false, false)
}

func (s *simulation) copyTable(name string) *folderCopy {
	parsed, err := lake.ParseName(name)
	s.must(err)
	folder, _ := s.store.Key(s.openWarehouse(s.store).Table(parsed).Describe().Location)
	backup := &folderCopy{folder: folder + "/", objects: map[string][]byte{}}
	for object, err := range s.store.List(s.Context(), backup.folder) {
		s.must(err)
		backup.objects[object.Key], err = s.store.Get(s.Context(), object.Key)
		s.must(err)
	}
	return backup
}

func (s *simulation) must(err error) {
	s.Helper()
	if err != nil {
		s.fatalf("%v", err)
	}
}

func (s *simulation) fatalf(format string, args ...any) {
	s.Helper()
	if *showTrace {
		s.Log(strings.Join(s.trace, "\n"))
	}
	s.Fatalf(format, args...)
}
