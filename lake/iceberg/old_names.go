package iceberg

import (
	"context"

	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// These names go once commit.go, compact.go and maintain.go stop using them.

const maxFileRows = datafile.MaxRows

var newUploads = datafile.NewUploads

func (k *keyIndex) follow(context.Context, *Table, *rows.Schema) error { return nil }

func (k *keyIndex) clear() {}
