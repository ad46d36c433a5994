// Package events decodes Kafka records, which hold plain rows or change events, straight into Arrow batches.
//
// Start at Decoder.Decode, in decoder.go. Its input and output types are in events.go. Each record goes through
// these steps:
//
//  1. Package envelopes parses the record into an Event, whichever tool wrote it. Package avro decodes Avro for it.
//  2. route.go finds the table for the event's source. tombstone.go first gives a tombstone its source.
//  3. apply.go adds the event to the table's buffer, whole or not at all. It first makes a plan (plan.go), which
//     chooses the key (keys.go), and evolves the table's schema to hold the source's types (evolve.go).
//  4. write_event.go turns the operation into puts and deletes, row.go writes each row's values, and scalar.go and
//     times.go convert them.
//  5. If a value needs a new or wider column, the rows are rolled back, the schema is changed, and the event is
//     written again. infer.go finds a new column's type from the upcoming records.
//  6. fastpath.go decodes the following records a column at a time, for as long as they differ only in their values.
//
// A record that cannot be applied is either rejected, and becomes a dead letter, or halts its table, where going on
// would leave the table wrong.
//
// # Terms
//
//   - A source is the database table that an event comes from.
//   - A shape is the type that the source gives for a value: see envelopes.Shape.
//   - The source's key is its primary key, as the event or its Kafka key names it. The table's key may differ.
//   - A placeholder is what Debezium sends for a long (TOAST) value that an update left unchanged.
//   - An unwrapped event is a Debezium row whose envelope ExtractNewRecordState has removed.
//   - An image is a row's values before or after a change: see envelopes.Images.
//   - A shard is one of several source tables that Debezium's router merges into a topic: see envelopes.ShardColumn.
//   - An event log is a table without a key, which gets a row for every change event.
//   - The general path is steps 1 to 5, which take any record. The fast path is step 6.
//   - The upcoming records are those of the chunk that are sampled, from the current one on, to infer types.
//   - A cell is one value in one column, null or not.
//   - A name that ends in Fold ignores letter case, as strings.EqualFold does.
package events
