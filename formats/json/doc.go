// Package json has no code of its own. Its folder holds the JSON tools that streams and batch jobs share:
//
//   - jsonscan parses a document into a flat list of nodes, without allocating. Start there.
//   - jsonquery selects parts of a parsed document by JSONPath.
//
// Package events turns JSON records from Kafka into rows, package text does so for JSON files, and package convert
// turns single JSON values into typed ones.
package json
