package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store/bucket"
)

// issuer numbers its keys, which last an hour.
type issuer struct {
	asked       atomic.Int32
	down, stuck atomic.Bool
	*bucket.Session[string]
}

func start(t *testing.T) *issuer {
	i := &issuer{}
	var err error
	i.Session, err = bucket.StartSession(t.Context(), func(context.Context) (auth.Key, error) {
		n := i.asked.Add(1)
		if i.stuck.Load() {
			time.Sleep(10 * time.Second)
		}
		if i.down.Load() || i.stuck.Load() {
			return auth.Key{}, errors.New("down")
		}
		return auth.Key{ID: fmt.Sprint(n), Secret: "s", Expires: time.Now().Add(time.Hour)}, nil
	}, func(key auth.Key) (string, error) { return key.ID, nil })
	if err != nil {
		t.Fatal(err)
	}
	return i
}

func (i *issuer) expect(t *testing.T, after time.Duration, want string, asked int32) {
	t.Helper()
	time.Sleep(after)
	var got string
	err := i.Do(t.Context(), func(id string) error {
		got = id
		return nil
	})
	if err != nil {
		got = err.Error()
	}
	if got != want || i.asked.Load() != asked {
		t.Errorf("got %q after %d fetches, want %q after %d", got, i.asked.Load(), want, asked)
	}
}

func TestKeyIsRenewedEarlyAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := start(t)
		i.expect(t, 29*time.Minute, "1", 1)
		i.expect(t, 2*time.Minute, "2", 2)
		i.down.Store(true)
		i.expect(t, 31*time.Minute, "2", 3)
		i.expect(t, time.Second, "2", 3)
		i.expect(t, 30*time.Minute, "down", 4)
		i.down.Store(false)
		i.expect(t, 0, "5", 5)
	})
}

func TestSlowRenewalHoldsUpOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := start(t)
		i.stuck.Store(true)
		time.Sleep(31 * time.Minute)
		go i.expect(t, 0, "1", 2)
		synctest.Wait()
		before := time.Now()
		i.expect(t, 0, "1", 2)
		if time.Since(before) != 0 {
			t.Errorf("waited %s", time.Since(before))
		}
		time.Sleep(time.Minute)
	})
}

func TestLastingRefusalDoesNotFloodTheTokenService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := start(t)
		for range 20 {
			if i.Do(t.Context(), func(string) error { return &bucket.Reply{Status: http.StatusForbidden} }) == nil {
				t.Fatal("the refusal was lost")
			}
		}
		i.expect(t, 0, "2", 2)
	})
}

func TestFastClockDoesNotFloodTheTokenService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		expiredKeys := func(context.Context) (auth.Key, error) {
			fetches++
			return auth.Key{ID: "id", Secret: "s", Expires: time.Now().Add(-time.Hour)}, nil
		}
		session, err := bucket.StartSession(t.Context(), expiredKeys, func(auth.Key) (string, error) { return "", nil })
		for i := 0; err == nil && i < 20; i++ {
			err = session.Do(t.Context(), func(string) error { return nil })
		}
		if err != nil || fetches != 1 {
			t.Errorf("got %v after %d fetches", err, fetches)
		}
	})
}
