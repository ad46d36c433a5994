package events

import (
	"errors"
	"fmt"
)

// Format names an envelope.
type Format string

// The formats that a Decoder reads.
const (
	JSON     Format = "json"
	Debezium Format = "debezium"
)

// Config sets up a Decoder.
type Config struct {
	Format Format
	// MaxRecordBytes rejects larger records. Zero means 16 MiB.
	MaxRecordBytes int
}

// Decoder turns records into rows. It serves one goroutine.
type Decoder struct{ config Config }

// NewDecoder returns a decoder of the configured format.
func NewDecoder(config Config) (*Decoder, error) {
	if config.Format != JSON && config.Format != Debezium {
		return nil, fmt.Errorf("unknown format %q: use json or debezium", config.Format)
	}
	return &Decoder{config}, nil
}

// Decode turns one chunk into rows.
func (d *Decoder) Decode(chunk Chunk, tables Tables) (Result, error) {
	return Result{}, fmt.Errorf("decoding %s: %w", d.config.Format, errors.ErrUnsupported)
}
