package auth_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakefeed/connectors/auth"
)

func issuerIsDown(context.Context) (string, time.Time, error) {
	return "", time.Time{}, errors.New("down")
}

// slowIssuer numbers its values, which take a minute to come and last an hour.
func slowIssuer() *auth.Cache[int32] {
	var issued atomic.Int32
	return auth.NewCache(func(context.Context) (int32, time.Time, error) {
		time.Sleep(time.Minute)
		return issued.Add(1), time.Now().Add(time.Hour), nil
	})
}

func TestAValueOutlastsAFailedRenewalUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := auth.NewCache(issuerIsDown)
		cache.Set("old", time.Now().Add(2*time.Hour))
		time.Sleep(time.Hour)
		if got, err := cache.Get(t.Context()); got != "old" || err != nil {
			t.Errorf("before its end: %q, %v", got, err)
		}
		time.Sleep(time.Hour)
		if _, err := cache.Get(t.Context()); err == nil {
			t.Error("it was used after its end")
		}
	})
}

func TestARejectedValueStaysIfItCannotBeReplaced(t *testing.T) {
	cache := auth.NewCache(issuerIsDown)
	cache.Set("old", time.Now().Add(time.Hour))
	if _, err := cache.Replace(t.Context(), "old"); err == nil {
		t.Error("the issuer's failure was lost")
	}
	if got, err := cache.Get(t.Context()); got != "old" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCallersThatRejectOneValueShareItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := slowIssuer()
		first, _ := cache.Get(t.Context())
		var callers sync.WaitGroup
		for _, delay := range []time.Duration{0, time.Second, 2 * time.Minute} {
			callers.Go(func() {
				time.Sleep(delay)
				if got, err := cache.Replace(t.Context(), first); got != 2 || err != nil {
					t.Errorf("after %s: got %d, %v", delay, got, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestAFetchOutlivesTheCallerThatStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := slowIssuer()
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := cache.Get(impatient); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		if got, err := cache.Get(t.Context()); got != 1 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
	})
}

func TestAValueThatArrivesExpiredIsUsedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issued atomic.Int32
		cache := auth.NewCache(func(context.Context) (int32, time.Time, error) {
			time.Sleep(time.Millisecond)
			return issued.Add(1), time.Now(), nil
		})
		var used sync.Map
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				got, err := cache.Get(t.Context())
				_, repeated := used.LoadOrStore(got, true)
				if repeated || err != nil {
					t.Errorf("got %d, %v; it was used before: %v", got, err, repeated)
				}
			})
		}
		callers.Wait()
	})
}
