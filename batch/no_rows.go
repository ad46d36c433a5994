package batch

import (
	"context"
	"fmt"
)

// checkNoRows is for a run that has no row to write. An empty or wholly dirty input is most often a failed export, so
// it must not replace anything. Only a database can vouch that it has no rows.
func (r *run) checkNoRows(ctx context.Context, from source, to sink, dirty int64) error {
	if r.allowEmpty || r.fromDatabase && dirty == 0 {
		return nil
	}
	replaces, err := to.replacesData(ctx)
	if err != nil || !replaces {
		return err
	}
	gives := "no rows"
	if dirty > 0 {
		gives = fmt.Sprintf("%d dirty rows and no others", dirty)
	}
	return fmt.Errorf(`%v gives %s, so %v is left as it is; to empty it, give the writer "allowEmpty": true`,
		from, gives, to)
}

func (s *objectSink) replacesData(ctx context.Context) (bool, error) {
	if s.mode != truncate {
		return false, nil
	}
	for object, err := range s.old(ctx) {
		if err != nil || object.Size > 0 {
			return true, err
		}
	}
	return false, nil
}

func (s *tableSink) replacesData(ctx context.Context) (bool, error) {
	if s.mode != overwrite {
		return false, nil
	}
	if isNew, err := s.givesNewPartition(); isNew || err != nil {
		return false, err
	}
	state, err := s.table.Load(ctx)
	if err != nil || state.Schema == nil {
		return false, err
	}
	for batch, err := range s.table.Scan(ctx, state.Schema) {
		if err != nil || batch.Len > 0 {
			return true, err
		}
	}
	return false, nil
}

func (s *milvusSink) replacesData(context.Context) (bool, error) {
	return s.exists && s.createMode == recreate, nil
}

func (s *streamSink) replacesData(context.Context) (bool, error) { return false, nil }
