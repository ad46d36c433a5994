package workload

import (
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
)

// Compare returns an error unless the batches hold exactly the model's rows, each once, in any order.
func (s *Stream) Compare(batches iter.Seq2[arrow.RecordBatch, error]) error {
	seen := make([]bool, len(s.versions)+1)
	for batch, err := range batches {
		if err != nil {
			return err
		}
		rowAt, err := rowReader(batch)
		if err != nil {
			return err
		}
		for i := range int(batch.NumRows()) {
			got := rowAt(i)
			want, exists := s.Row(got.ID)
			switch {
			case !exists:
				return fmt.Errorf("the table has a row that was deleted or never written: %+v", got)
			case seen[got.ID]:
				return fmt.Errorf("the table has id %d twice", got.ID)
			case got != want:
				return fmt.Errorf("the table has %+v, want %+v", got, want)
			}
			seen[got.ID] = true
		}
	}
	var missing []int64
	for _, id := range s.live {
		if !seen[id] {
			missing = append(missing, id)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the table lacks %d of %d rows, such as id %d", len(missing), s.Len(), missing[0])
	}
	return nil
}

func rowReader(batch arrow.RecordBatch) (func(int) Row, error) {
	var err error
	id := column[int64](batch, "id", &err)
	customer := column[int64](batch, "customer_id", &err)
	quantity := column[int64](batch, "quantity", &err)
	created := column[int64](batch, "created_ms", &err)
	price := column[float64](batch, "price", &err)
	score := column[float64](batch, "score", &err)
	paid := column[bool](batch, "paid", &err)
	status := column[string](batch, "status", &err)
	region := column[string](batch, "region", &err)
	channel := column[string](batch, "channel", &err)
	email := column[string](batch, "email", &err)
	note := column[string](batch, "note", &err)
	return func(i int) Row {
		return Row{
			ID: id(i), CustomerID: customer(i), Quantity: quantity(i), CreatedMs: created(i),
			Price: price(i), Score: score(i), Paid: paid(i),
			Status: status(i), Region: region(i), Channel: channel(i), Email: email(i), Note: note(i),
		}
	}, err
}

// column returns the getter of a column of T without nulls, or sets *err.
func column[T any](batch arrow.RecordBatch, name string, err *error) func(int) T {
	found := batch.Schema().FieldIndices(name)
	if len(found) != 1 {
		*err = fmt.Errorf("the table has %d columns named %s", len(found), name)
		return nil
	}
	values := batch.Column(found[0])
	typed, ok := values.(interface{ Value(int) T })
	if !ok || values.NullN() > 0 {
		*err = fmt.Errorf("column %s is %s with %d nulls, want %T with none",
			name, values.DataType(), values.NullN(), *new(T))
		return nil
	}
	return typed.Value
}
