package events

import (
	"slices"
	"strings"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// Column names match in any letter case. These functions look them up in that way.

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// withoutFold returns the names that are not among the others.
func withoutFold(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return containsFold(others, name) })
}

// memberFold returns an object's member, or nil.
func memberFold(object jsonscan.Value, name string) jsonscan.Value {
	if object.Kind() == jsonscan.Object {
		for member := range object.Children() {
			if strings.EqualFold(member.Name(), name) {
				return member
			}
		}
	}
	return nil
}

// fieldNamed ignores letter case too. It returns a pointer into fields, or nil.
func fieldNamed(fields []rows.Field, name string) *rows.Field {
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			return &fields[i]
		}
	}
	return nil
}

// formatList writes names as a list in the configuration file, for messages.
func formatList(names []string) string { return "[" + strings.Join(names, ", ") + "]" }
