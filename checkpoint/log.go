package checkpoint

import "fmt"

// Log is a partition as the source has it now.
type Log struct {
	Origin Origin
	// The log holds [Start, End). From Stable on, transactions are still open.
	Start, Stable, End int64
}

// Break says why reading cannot resume at a stored position. Only an operator's reset gets past it.
type Break struct {
	Partition Partition
	Cause     string
	// ResumeAt is the offset at which to resume so that the fewest records are lost.
	ResumeAt int64
}

func (b *Break) Error() string { return fmt.Sprintf("partition %s: %s", b.Partition, b.Cause) }

// CheckSame returns a *Break unless the log is the one that the position was taken from.
func (l Log) CheckSame(p Partition, at Position) error {
	switch {
	case !l.Origin.Matches(Origin{ClusterID: at.Origin.ClusterID}):
		return l.breakf(p, "the stored offset %d is from Kafka cluster %s, and this is cluster %s",
			at.Next, at.Origin.ClusterID, l.Origin.ClusterID)
	case !l.Origin.Matches(at.Origin):
		return l.breakf(p, "the topic was recreated: the stored offset %d is from topic id %s, "+
			"and it now has id %s with offsets [%d, %d)", at.Next, at.Origin.TopicID, l.Origin.TopicID, l.Start, l.End)
	case at.Next > l.End:
		return l.breakf(p, "the topic was truncated or recreated: the stored offset is %d, and the log ends at %d",
			at.Next, l.End)
	}
	return nil
}

// CheckResume is CheckSame, and also checks that the log still has the next record.
func (l Log) CheckResume(p Partition, at Position) error {
	if err := l.CheckSame(p, at); err != nil {
		return err
	}
	if at.Next < l.Start {
		return l.breakf(p, "offsets %d-%d are lost: Kafka deleted them before they were applied", at.Next, l.Start-1)
	}
	return nil
}

// Rewritten returns the *Break for a log that holds another record where the position's last one was.
func (l Log) Rewritten(p Partition, at Position) error {
	return l.breakf(p, "the topic was truncated or recreated: the record at offset %d is not the one that was applied",
		at.Last.Offset)
}

func (l Log) breakf(p Partition, format string, args ...any) error {
	return &Break{Partition: p, Cause: fmt.Sprintf(format, args...), ResumeAt: l.Start}
}
