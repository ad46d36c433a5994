// Package layout holds the tests of the source itself: which folder may import which, and the rules of
// style that the linter cannot check. Start at imports_test.go.
package layout
