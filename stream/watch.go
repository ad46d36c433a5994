package stream

// This file has the goroutines that end a session for a reason outside it.

import (
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/source"
)

const (
	// discoveryInterval is how often a pipeline looks for new topics.
	discoveryInterval = 5 * time.Second
	// othersInterval is how often a process that has caught up looks whether the others have.
	othersInterval = time.Second
)

// watchClaim stops the session when its partitions are revoked, or the set of topics has changed.
func (s *scope) watchClaim(claim source.Claim) {
	watcher := s.newStage("watcher")
	for {
		select {
		case <-s.reading.Done():
		case <-claim.Revoked:
		case <-time.After(discoveryInterval):
		}
		watcher.yield()
		select {
		case <-claim.Revoked:
			s.end(errRevoked)
		default:
		}
		if s.reading.Err() != nil {
			return
		}
		if s.survey.Listing.Complete {
			continue
		}
		// The reader reports an outage, so a failure here is ignored.
		listing, err := s.source.Discover(s.reading)
		if err == nil && !slices.Equal(listing.Topics(), s.survey.Listing.Topics()) {
			s.end(errTopicsChanged)
		}
	}
}

// awaitOtherProcesses stops the session once the low mark has reached the goal in the partitions of the others.
func (s *scope) awaitOtherProcesses() {
	marks := lowmark.NewStore(s.lake.Store, s.Name)
	for {
		mark, err := marks.Load(s.work)
		if err != nil {
			s.end(err)
			return
		}
		others := checkpoint.Positions{}
		for p := range s.survey.Logs {
			if _, owned := s.plan.Positions[p]; !owned {
				others[p] = mark.Offsets[p].Position
			}
		}
		if reaches(others, s.goal) {
			s.end(errCaughtUp)
		}
		if retry.Sleep(s.reading, othersInterval) != nil {
			return
		}
	}
}
