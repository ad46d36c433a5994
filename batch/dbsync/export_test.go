package dbsync

import (
	"context"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/connectors/database"
)

// Filter returns those of a database's tables that the sync chooses.
func (s *Sync) Filter(at database.Config, all []*database.Table) ([]*database.Table, error) {
	return s.choice.filter(&flow.Notes{}, at, all)
}

// CopyOrders does what a sync does for the table shop.orders, with a reader in the place of the database.
func (s *Sync) CopyOrders(ctx context.Context, setup *flow.Setup, reader flow.Reader) error {
	writer, err := s.template.ForTable(strings.NewReplacer("{database}", "shop", "{table}", "orders"), true)
	if err != nil {
		return err
	}
	progress, err := s.loadRecord(ctx, setup)
	if err != nil {
		return err
	}
	r := setup.NewRun()
	defer r.Close()
	t := &table{TableSummary: TableSummary{Table: "orders", Destination: writer.Destination()}, writer: writer}
	_, err = progress.copyOnce(ctx, r, t, flow.Steps{Reader: reader, Writer: writer}, &flow.RejectLog{})
	return err
}
