// Package docs has only tests, which check the links in the project's Markdown pages.
// The commands of the guides are run by test/system.
package docs
