package background

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsDuringARunShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		task := NewTask(func() error {
			runs++
			time.Sleep(time.Second)
			return fmt.Errorf("run %d", runs)
		})
		first, second, third := task.Trigger(), task.Trigger(), task.Trigger()
		task.WaitIdle()
		fourth := task.Trigger()
		got := errors.Join(first.Wait(), second.Wait(), third.Wait(), fourth.Wait()).Error()
		if want := "run 1\nrun 2\nrun 2\nrun 3"; got != want {
			t.Errorf("the requests were served by\n%s\nwant\n%s", got, want)
		}
	})
}
