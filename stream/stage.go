package stream

// stage is how one of a session's goroutines waits for the others.
//
// A stage works in turns. In each it looks at its inputs in a fixed order, and does what they call for. If that is
// nothing, it sleeps until another stage changes an input and wakes it.
type stage struct {
	name   string
	signal chan struct{}
	onTurn func(stage string)
}

func (p *Pipeline) newStage(name string) *stage {
	return &stage{name: name, signal: make(chan struct{}, 1), onTurn: p.onTurn}
}

// beginTurn must come before the stage looks at its inputs. A simulation holds stages here and lets them go one at a
// time, so that its seed alone decides how they interleave.
func (s *stage) beginTurn() {
	s.yield()
	select {
	case <-s.signal:
	default:
	}
}

// yield lets a simulation hold the stage, as beginTurn does, but keeps a pending wake. A stage calls it after a wait
// in the middle of a turn. Outside a simulation it does nothing.
func (s *stage) yield() {
	if s.onTurn != nil {
		s.onTurn(s.name)
	}
}

// sleep returns once wake has been called since beginTurn.
func (s *stage) sleep() { <-s.signal }

// wake may be called by any goroutine, and never blocks.
func (s *stage) wake() {
	select {
	case s.signal <- struct{}{}:
	default:
	}
}
