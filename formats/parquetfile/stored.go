package parquetfile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/nanos"
)

// StoredAs says how a message stores each of its primitives, by the IDs that
// ParseSchema gives them.
func StoredAs(text string) (map[int]*schema.Column, error) {
	p := messageParser{tokens: token.FindAllString(text, -1)}
	root, err := p.message()
	if err != nil {
		return nil, err
	}
	top, _, err := shapes(root, nanos.Refuse)
	stored, all := map[int]*schema.Column{}, schema.NewSchema(root)
	for ; len(top) > 0; top = append(top[1:], top[0].members...) {
		if s := top[0]; len(s.members) == 0 {
			stored[s.field.ID] = all.Column(s.first)
		}
	}
	return stored, err
}

// IsInt96 reports whether a top-level column is an INT96, which Hive and Spark mean as an instant.
func (r *Reader) IsInt96(position int) bool {
	s := r.shapes[position]
	return len(s.members) == 0 && r.meta.Schema.Column(s.first).PhysicalType() == parquet.Types.Int96
}

// RowGroupRows counts the rows of one row group.
func (r *Reader) RowGroupRows(rowGroup int) int64 { return r.meta.RowGroups[rowGroup].NumRows }
