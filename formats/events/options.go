package events

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// Mode says what a table makes of updates and deletes.
type Mode string

const (
	// Mirror keeps the table equal to its source. The empty Mode means it too.
	Mirror Mode = "mirror"
	// SoftDelete keeps a deleted row, marked in the column _deleted.
	SoftDelete Mode = "softDelete"
	// ChangeLog appends every event, with its operation in the column _op.
	ChangeLog Mode = "changeLog"
)

// Options are the user's choices for a table. They are never changed once a
// Decoder has seen them. Column names match in any letter case. In Types, Keep
// and Drop a name may be a path, such as user.email.
type Options struct {
	Key   []string
	Types map[string]Declared
	// Times are the columns that a time partition transform reads. ISO text in
	// them becomes a date or a timestamp.
	Times []string
	// Partitions are all the columns that partitions read. Those that are
	// declared exist from the start, even if no record has them.
	Partitions []string
	Keep, Drop []string
	Metadata   []string
	Mode       Mode
}

// Check reports the first choice that is unknown or contradicts another.
func (o *Options) Check() error {
	switch {
	case !slices.Contains([]Mode{"", Mirror, SoftDelete, ChangeLog}, o.Mode):
		return fmt.Errorf("unknown mode %q: use %s, %s or %s", o.Mode, Mirror, SoftDelete, ChangeLog)
	case len(o.Keep) > 0 && len(o.Drop) > 0:
		return errors.New("columns.keep and columns.drop exclude each other: use one")
	case o.Mode == ChangeLog && len(o.Key) > 0:
		return errors.New("a change log appends every event and has no key: remove key or change the mode")
	}
	for _, name := range o.Metadata {
		if _, ok := metadataNamed(name); !ok {
			return fmt.Errorf("unknown metadata column %q: use %s", name, strings.Join(metadataNames(), ", "))
		}
	}
	typed := slices.Sorted(maps.Keys(o.Types))
	for _, names := range [][]string{o.Key, o.Metadata, typed} {
		for i, name := range names {
			if containsFold(names[:i], name) {
				return fmt.Errorf("%q is listed twice; names match in any letter case", name)
			}
		}
	}
	for _, name := range slices.Concat(o.Key, o.Partitions, typed) {
		if o.dropsPathOrParent(name) && !o.addsMetadata(name) {
			return fmt.Errorf("column %q is left out by columns.keep or columns.drop, "+
				"but the key, a partition or columns.types names it", name)
		}
	}
	for _, name := range o.Key {
		if declared, ok := o.declared(name); ok && !canBeKey(declared.Type) {
			return fmt.Errorf("key column %q cannot be floating-point or nested: declare an exact type", name)
		}
	}
	return nil
}

// Drops reports whether the options leave anything out.
func (o *Options) Drops() bool { return len(o.Keep)+len(o.Drop) > 0 }

// drops reports whether a column or a nested member is left out. For a member, the answer is valid only if its parent
// is kept and prunesInside holds for the parent. dropsPathOrParent takes any path.
func (o *Options) drops(path string) bool {
	if len(o.Keep) == 0 {
		return containsFold(o.Drop, path)
	}
	isInternal := path == unchangedColumn.Text || path == envelopes.ShardColumn
	return !containsFold(o.Keep, path) && !anyBelow(o.Keep, path) && !isInternal
}

// Names returns the names and paths that the options expect some record to have.
func (o *Options) Names() []string {
	return slices.Concat(o.Keep, o.Drop, slices.Sorted(maps.Keys(o.Types)))
}

func (o *Options) addsMetadata(column string) bool {
	return slices.ContainsFunc(o.Metadata, func(name string) bool {
		m, ok := metadataNamed(name)
		return ok && strings.EqualFold(metadataColumns[m].column, column)
	})
}

// declared returns the type that the user gave a column. Check makes sure that at most one entry matches.
func (o *Options) declared(name string) (Declared, bool) {
	for column, declared := range o.Types {
		if strings.EqualFold(column, name) {
			return declared, true
		}
	}
	return Declared{}, false
}

func canBeKey(t rows.Type) bool {
	return !t.Nested() && t.Kind != rows.Float && t.Kind != rows.Double
}
