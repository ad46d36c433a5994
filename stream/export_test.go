package stream

// HoldStages has every stage call hold before it acts. It must come before Run.
func (p *Pipeline) HoldStages(hold func(stage string)) { p.onTurn = hold }
