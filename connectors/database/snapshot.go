package database

import (
	"context"
	"fmt"
)

// Snapshot is a pool of connections that all see the database as it was at one moment.
type Snapshot struct {
	// Alone says why there is only one connection although more were asked for. It is empty otherwise.
	Alone string

	all  []session
	idle chan session
}

// Snapshot starts a snapshot for reading these tables. It takes ownership of the connection, even if it fails.
func (c *Conn) Snapshot(ctx context.Context, tables []*Table, connections int) (_ *Snapshot, err error) {
	s := &Snapshot{all: []session{c.session}, idle: make(chan session, connections)}
	for len(s.all) < connections {
		other, err := connect(ctx, c.config)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("opening connection %d of %d, as speed.concurrent asks: %w",
				len(s.all)+1, connections, err)
		}
		s.all = append(s.all, other)
	}
	s.Alone, err = c.beginSnapshot(ctx, tables, s.all[1:])
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("taking a snapshot of %s: %w", c.config, err)
	}
	if s.Alone != "" {
		for _, other := range s.all[1:] {
			other.close()
		}
		s.all = s.all[:1]
	}
	for _, started := range s.all {
		s.idle <- started
	}
	return s, nil
}

// Close ends the connections, none of which may be in use.
func (s *Snapshot) Close() {
	for _, opened := range s.all {
		opened.close()
	}
}

// Lease is the use of one connection, until its Scan returns.
type Lease struct {
	snapshot *Snapshot
	session  session
}

// Lease waits for an idle connection.
func (s *Snapshot) Lease(ctx context.Context) (Lease, error) {
	select {
	case idle := <-s.idle:
		return Lease{s, idle}, nil
	case <-ctx.Done():
		return Lease{}, context.Cause(ctx)
	}
}

// Scan passes on the rows of one of a plan's statements. Values are nil for null, and valid
// until row returns. After an error the snapshot can only be closed.
func (l Lease) Scan(ctx context.Context, statement string, columns []Column, row func(values [][]byte) error) error {
	if err := l.session.scan(ctx, statement, columns, row); err != nil {
		return err
	}
	l.release()
	return nil
}

func (l Lease) release() { l.snapshot.idle <- l.session }
