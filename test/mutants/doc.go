// Package mutants shows that the pipeline's simulation has teeth. It removes one rule of exactly-once delivery at a
// time, and expects the simulation to fail. `make mutants` runs it.
package mutants
