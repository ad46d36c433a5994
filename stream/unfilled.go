package stream

import (
	"fmt"
	"slices"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/sink"
)

// missingValuesError ends a session in which a table lacked values. The rows after the first such record are written
// already, so for the table to halt there, its records must be read again.
type missingValuesError struct {
	table lake.Name
	stops stops
}

func (e *missingValuesError) Error() string {
	return fmt.Sprintf("table %s lacks a value: %v", e.table, errReadAgain)
}

func (e *missingValuesError) Unwrap() error { return errReadAgain }

// unfilledRows deals with the rows that one table's writer had to leave out, for want of a stored value.
type unfilledRows struct {
	*scope
	sink     *sink.Sink
	letters  *letterQueue
	schemaOf func(lake.Name) *rows.Schema

	// madeLetters says that some rows became dead letters, which the table's next commit must wait for.
	madeLetters bool
	// reported says that a dry run has reported the table's halt.
	reported bool
}

func (u *unfilledRows) takeMadeLetters() bool {
	made := u.madeLetters
	u.madeLetters = false
	return made
}

// settle returns nil if the table may commit without the rows.
func (u *unfilledRows) settle(unfilled []partial.Unfilled) error {
	unfilled, err := u.withoutHarmlessDeletes(unfilled)
	if err != nil || len(unfilled) == 0 {
		return err
	}
	if u.OnError != "" {
		return u.reject(unfilled)
	}
	history := partial.History{Survey: u.survey, Reader: u.NewEventReader(u.work), SchemaOf: u.schemaOf}
	if replaced, err := history.AreReplacedLater(u.work, unfilled); replaced || err != nil {
		return err
	}
	if u.sinks.DryRun {
		u.reportDryRunHalt(unfilled[0])
		return nil
	}
	missing := &missingValuesError{table: u.sink.Name, stops: stops{}}
	for _, row := range unfilled {
		keepEarliest(missing.stops, row.Record.From(), new(haltFor(row)))
	}
	return missing
}

func haltFor(row partial.Unfilled) events.Halt {
	return events.Halt{Offset: row.Record.StopAt, Err: row.Cause, Misfit: true}
}

// withoutHarmlessDeletes drops the deletes of rows that are not there, unless a job is about to bring those rows.
func (u *unfilledRows) withoutHarmlessDeletes(unfilled []partial.Unfilled) ([]partial.Unfilled, error) {
	deletesNothing := func(row partial.Unfilled) bool { return row.DeletesNothing }
	if !slices.ContainsFunc(unfilled, deletesNothing) {
		return unfilled, nil
	}
	loading, err := u.sink.IsBeingLoaded(u.work)
	if err != nil || loading {
		return unfilled, err
	}
	return slices.DeleteFunc(unfilled, deletesNothing), nil
}

// reject does as onError asks.
func (u *unfilledRows) reject(unfilled []partial.Unfilled) error {
	redactor := deadletter.NewRedactor(u.Routes, u.NewEventReader(u.work))
	var letters []deadletter.Letter
	for _, row := range unfilled {
		letter := row.Record.Letter
		letter.Reason = row.Cause.Error()
		if u.stopsOnError() {
			return stopError(letter)
		}
		redactor.Redact(&letter)
		letters = append(letters, letter)
	}
	u.letters.add(letters)
	u.madeLetters = true
	return nil
}

func (u *unfilledRows) reportDryRunHalt(row partial.Unfilled) {
	if !u.reported {
		u.reported = true
		u.board.addHalt(haltError(u.sink.Name, row.Record.From(), haltFor(row)))
	}
}
