package hudi

// This name goes once traps_test.go stops using it.
type encoded = blockReader
