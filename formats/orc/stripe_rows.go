package orc

// StripeRows counts the rows of one stripe.
func (r *Reader) StripeRows(stripe int) int64 { return r.tail.stripes[stripe].rows }
