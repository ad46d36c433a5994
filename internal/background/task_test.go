package background

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsDuringARunShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, runs := t.Context(), 0
		task := NewTask(func(context.Context) error {
			runs++
			time.Sleep(time.Second)
			return fmt.Errorf("run %d", runs)
		})
		first, second, third := task.Trigger(ctx), task.Trigger(ctx), task.Trigger(ctx)
		task.WaitIdle()
		fourth := task.Trigger(ctx)
		got := errors.Join(first.Wait(), second.Wait(), third.Wait(), fourth.Wait()).Error()
		if want := "run 1\nrun 2\nrun 2\nrun 3"; got != want {
			t.Errorf("the requests were served by\n%s\nwant\n%s", got, want)
		}
	})
}
