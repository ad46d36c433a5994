// Package convert converts single values between text, JSON and column types, by the rules of batch jobs. A conversion
// that would change a value is refused; only floats round.
//
// Start at Parser.Append, in parse.go, which reads text. Parser.AppendJSON reads a JSON value, Parser.Caster converts
// one column type to another, and Rules.Printer writes text.
//
// Countries write dates and numbers differently, so 01/02/2024 and 1,234 each have two meanings. Such a value is read
// only if the other values in its column rule one out: see LocaleEvidence.
//
// The sub-packages convert values for other callers too:
//
//   - scalars parses and prints exact numbers and ISO 8601 times. Streams and batch jobs both build on it.
//   - javatime reads and writes times by Java's date patterns, which job scripts use.
//   - legacytime corrects the old dates in files that Java's legacy calendar wrote.
//   - nanos decides what becomes of nanoseconds in Parquet and ORC files.
//   - sqlrows turns the rows that PostgreSQL and MySQL send into Arrow batches.
package convert
