package stream_test

import (
	"context"
	"log"
	"testing"

	"lakefeed/connectors/store/storetest"
	"lakefeed/stream/deadletter"
)

// Codecs make their shared channels on first use. A channel that is made in one synctest bubble cannot be used outside
// it, so each table format is written and read once before any bubble exists.
func TestMain(m *testing.M) {
	for _, format := range tableFormats {
		if err := writeAndRead(context.Background(), format); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func writeAndRead(ctx context.Context, format string) error {
	warehouse := warehouseOf(format, storetest.NewMemory())
	writer, err := deadletter.Open(ctx, warehouse.Table(deadletter.TableName("test")), "")
	if err != nil {
		return err
	}
	defer writer.Close()
	for range 2 {
		if err := writer.Store(ctx, []deadletter.Letter{{}}); err != nil {
			return err
		}
	}
	for _, err := range deadletter.Read(ctx, warehouse, "test", "") {
		if err != nil {
			return err
		}
	}
	return nil
}
