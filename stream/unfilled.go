package stream

import (
	"fmt"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/partial"
)

// missingValuesError ends a session in which a table lacked values. The rows after the first such record are written
// already, so for the table to halt there, its records must be read again.
type missingValuesError struct {
	table      lake.Name
	haltPoints haltPoints
}

func (e *missingValuesError) Error() string {
	return fmt.Sprintf("table %s lacks a value: %v", e.table, errReadAgain)
}

func (e *missingValuesError) Unwrap() error { return errReadAgain }

// unfilledRows deals with the rows that one table's writer had to leave out, because a stored value was missing.
type unfilledRows struct {
	*scope
	table    lake.Name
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
	if len(unfilled) == 0 {
		return nil
	}
	if u.OnError != "" {
		return u.reject(unfilled)
	}
	history := partial.History{Survey: u.survey, Reader: u.NewEventReader(u.work), SchemaOf: u.schemaOf}
	if replaced, err := history.AreReplacedLater(u.work, unfilled); replaced || err != nil {
		return err
	}
	if u.dryRun {
		u.reportDryRunHalt(unfilled[0])
		return nil
	}
	missing := &missingValuesError{table: u.table, haltPoints: haltPoints{}}
	for _, row := range unfilled {
		keepEarliest(missing.haltPoints, row.Record.From(), new(haltFor(row)))
	}
	return missing
}

func haltFor(row partial.Unfilled) events.Halt {
	return events.Halt{Offset: row.Record.StopAt, Err: row.Cause, Misfit: true}
}

// reject makes dead letters of the rows. With onError: stop, it returns the error that ends the pipeline instead.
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
		u.board.addHalt(haltError(u.table, row.Record.From(), haltFor(row)))
	}
}
