// Package kafka reads committed records from Kafka without ever skipping or resetting an offset.
//
// Start at Dial, which returns a Client. Then:
//
//   - Client.Join (group.go) shares the partitions among the members of a consumer group.
//   - Client.Fetch (fetch.go) reads partitions, and delivers them as chunks: runs of record batches that are still
//     compressed. It keeps a cursor for each partition, and runs a brokerReader for each leader.
//   - Chunk.Read (chunk.go) decodes a chunk, on any goroutine.
//
// A partition's origin is the IDs of its cluster and topic. A fingerprint is the offset and checksum of one record.
// Both serve to notice that a log has been replaced by another of the same name; continuity.go explains how.
//
// kafka-go provides the connection pool and group membership. Requests are encoded by kmsg, and fetching and
// record batches are handled here, because kafka-go's readers cannot be used for exactly-once delivery. They deliver
// aborted records, skip expired offsets with only a log line, and know no topic IDs.
package kafka
