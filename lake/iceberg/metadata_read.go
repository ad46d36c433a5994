package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
)

// MaxMetadataBytes bounds a table's metadata, where it is inflated or comes from a server.
const MaxMetadataBytes = 256 << 20

// readMetadata reads a table's metadata file, which may be compressed.
func readMetadata(ctx context.Context, from store.Store, key string) (table.Metadata, error) {
	text, err := from.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(key, ".gz.metadata.json") || strings.HasSuffix(key, ".gz") {
		text, err = inflate(text)
	}
	var metadata table.Metadata
	if err == nil {
		metadata, err = table.ParseMetadataBytes(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not valid Iceberg metadata: %w", from.URL(key), err)
	}
	return metadata, nil
}

func inflate(compressed []byte) ([]byte, error) {
	in, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(in, MaxMetadataBytes+1))
	if len(text) > MaxMetadataBytes {
		return nil, fmt.Errorf("it inflates past the limit of %d MiB", MaxMetadataBytes>>20)
	}
	return text, err
}
