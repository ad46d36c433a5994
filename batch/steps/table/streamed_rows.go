package table

import (
	"context"
	"fmt"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// The values of streamedRows.
const (
	keepStreamed    = "keep"
	replaceStreamed = "replace"
)

// exportGracePeriod is how much older than a stream's last commit an input file may be, and still count as current. It
// covers the time from writing a file to starting its job, and clock skew.
const exportGracePeriod = time.Minute

// lastStreamed returns when a stream last committed to a table, or zero if none has.
func lastStreamed(ctx context.Context, table lake.Table) (time.Time, error) {
	state, err := table.Load(ctx)
	if err != nil || len(state.Offsets) == 0 {
		return time.Time{}, err
	}
	var last time.Time
	for i, snapshot := range table.Describe().Snapshots {
		// If the stream's commits have all expired, they came before the oldest that is left.
		if i == 0 || snapshot.Streamed {
			last = snapshot.Time
		}
	}
	return last, nil
}

// protectStreamedRows keeps old input files from undoing what a stream has applied since they were written. A table
// does not record which rows those are, so all its rows are protected: an overwrite fails, and an upsert adds only
// missing keys.
func (s *sink) protectStreamedRows() error {
	keyed := len(s.stored.Key) > 0
	if s.streamedRows == replaceStreamed || (!keyed && s.mode != overwrite) {
		return nil
	}
	reason := `streamedRows is "keep"`
	if s.streamedRows != keepStreamed {
		var err error
		reason, err = s.whyInputIsOld()
		if err != nil || reason == "" {
			return err
		}
	}
	if s.mode == overwrite {
		remedy := `give the writer "writeMode": "append" to add to them`
		if keyed {
			remedy = `give the writer "writeMode": "upsert" to add only the missing keys`
		}
		return fmt.Errorf(`%s, so an overwrite may remove newer rows; %s, or "streamedRows": "replace" to go ahead`,
			reason, remedy)
	}
	s.protected = &protectedRows{reason: reason}
	return s.protected.readKeys(s.ctx, s.table, s.stored)
}

// whyInputIsOld names a file of the input that is from before the stream's last commit. It returns "" if there is none.
func (s *sink) whyInputIsOld() (string, error) {
	source, ok := flow.Untransformed(s.run.Input).(flow.FileSource)
	if !ok {
		return "", nil
	}
	streamed := s.announced.lastStreamed
	for file, err := range source.Files(s.ctx) {
		if err != nil {
			return "", err
		}
		if file.Modified.Add(exportGracePeriod).Before(streamed) {
			return fmt.Sprintf("%s is from %s, before the stream's commit of %s", file.URL,
				file.Modified.UTC().Format(time.RFC3339), streamed.UTC().Format(time.RFC3339)), nil
		}
	}
	return "", nil
}

// protectedRows are the keys of a table whose rows a job must not replace.
type protectedRows struct {
	keys keys.Set
	// reason says why the rows are protected, for a note.
	reason string
	// leftOut counts the job's rows that were not written.
	leftOut int64
}

func (p *protectedRows) readKeys(ctx context.Context, table lake.Table, schema *rows.Schema) error {
	for batch, err := range table.Scan(ctx, schema.Project(schema.Key)) {
		if err != nil {
			return err
		}
		p.keys.Add(lake.HashKeys(nil, &batch, schema.Key), nil)
	}
	return nil
}

// leaveOut returns the rows whose keys the table does not have, and adds the number of the others to p.leftOut.
func (p *protectedRows) leaveOut(batch rows.Batch) rows.Batch {
	var missing []rows.Ref
	for row, key := range lake.HashKeys(nil, &batch, batch.Schema.Key) {
		if !p.keys.Has(key) {
			missing = append(missing, rows.Ref{Row: int32(row)})
		}
	}
	p.leftOut += int64(batch.Len - len(missing))
	return rows.Gather([]rows.Batch{batch}, missing)
}
