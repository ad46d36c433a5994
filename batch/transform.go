package batch

import "lakefeed/batch/script"

// withTransformers returns a reader of the rows as the steps leave them.
func (j *Job) withTransformers(from reader, steps []script.Step) reader {
	for _, step := range steps {
		refuse(step, "transformer", nil)
	}
	return from
}
