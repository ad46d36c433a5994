package orc

import (
	"iter"

	"lakefeed/formats/rows"
)

// Misfits yields every value of a batch that Write would refuse, column by column.
func Misfits(columns []Column, batch rows.Batch) iter.Seq[*ValueError] {
	return func(yield func(*ValueError) bool) {
		for i, c := range columns {
			for from := 0; from < batch.Len; from++ {
				var err error
				if from, err = firstMisfit(c.Type, batch.Columns[i], from, batch.Len); err == nil {
					break
				}
				if !yield(&ValueError{Row: from, Column: c.Name, Err: err}) {
					return
				}
			}
		}
	}
}
