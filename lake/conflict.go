package lake

import (
	"errors"

	"lakefeed/checkpoint"
)

// IsConflict reports whether a commit was refused because another writer got there first.
func IsConflict(err error) bool {
	return errors.Is(err, checkpoint.ErrFenced) || errors.Is(err, ErrConflict)
}
