package auth

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/internal/retry"
)

// age makes the cached value older by d.
func (c *Cache[T]) age(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewAt = c.renewAt.Add(-d)
	c.expires = c.expires.Add(-d)
}

func TestTokenIsKeptRenewedAndOutlastsItsServer(t *testing.T) {
	var granted, status atomic.Int32
	status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		if r.URL.Path != "/" || r.PostFormValue("scope") != "a b" || r.PostFormValue("audience") != "kafka" {
			t.Errorf("got a request for %s with %v", r.URL, r.PostForm)
		}
		w.WriteHeader(int(status.Load()))
		if status.Load() == http.StatusOK {
			fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, granted.Add(1))
		} else {
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"hunter2 is wrong"}`)
		}
	}))
	defer server.Close()
	secret := func() (string, error) { return "hunter2", nil }
	client := OAuthClient{TokenURL: server.URL, ID: "id", Secret: secret, Scopes: []string{"a", "b"}, Audience: "kafka"}
	tokens := client.Tokens()
	after := func(d time.Duration) (string, error) {
		tokens.age(d)
		return tokens.Get(t.Context())
	}
	expect := func(d time.Duration, want string) {
		t.Helper()
		if got, err := after(d); got != want || err != nil {
			t.Fatalf("got %q, %v, want %s", got, err, want)
		}
	}
	expect(0, "t1")
	expect(20*time.Minute, "t1")
	expect(20*time.Minute, "t2")
	status.Store(http.StatusServiceUnavailable)
	expect(40*time.Minute, "t2")
	if _, err := after(time.Hour); !retry.IsTransient(err) {
		t.Fatalf("got %v, want a transient error", err)
	}
	for _, refusal := range []int32{http.StatusUnauthorized, http.StatusTemporaryRedirect} {
		status.Store(refusal)
		_, err := after(0)
		if err == nil || retry.IsTransient(err) || !strings.Contains(err.Error(), "invalid_client") {
			t.Fatalf("got %v, want a fatal error with invalid_client", err)
		}
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret shows in %q", err)
		}
	}
	status.Store(http.StatusOK)
	expect(0, "t3")
}
