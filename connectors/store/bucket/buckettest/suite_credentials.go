package buckettest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
)

func write(t *testing.T, s store.Store) error { return s.Put(t.Context(), "a", []byte("x")) }

func (s Subject) openError(t *testing.T, c auth.Credentials) error {
	_, err := s.Open(t.Context(), s.settings(c))
	return err
}

func wrongKeys(t *testing.T, s Subject) {
	wrongSecret := auth.Credentials{Key: &auth.Key{ID: KeyID, Secret: SecretMark}}
	expectRefusal(t, write(t, s.open(t, wrongSecret)), "SignatureDoesNotMatch")
	wrongID := auth.Credentials{Key: &auth.Key{ID: "other", Secret: KeySecret}}
	expectRefusal(t, write(t, s.open(t, wrongID)), "InvalidAccessKeyId")
	expectRefusal(t, s.openError(t, auth.Credentials{Key: &auth.Key{ID: KeyID}}), "its secret")
	both := auth.Credentials{Key: permanentKey().Key, InstanceRole: true, MetadataEndpoint: s.URL}
	expectRefusal(t, s.openError(t, both), "not both")
}

func sessionToken(t *testing.T, s Subject) {
	key := s.Issue(time.Hour)
	opened := s.open(t, auth.Credentials{Key: &key})
	must(t, write(t, opened))
	s.ExpireKeys()
	expectRefusal(t, write(t, opened), "expired")
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeXML(w, http.StatusBadRequest, Refuse(0, "InvalidToken", "Cannot read "+key.Token))
	})
	expectRefusal(t, write(t, opened), "Cannot read [hidden]")
}

func environment(t *testing.T, s Subject) {
	for _, names := range s.Variables {
		t.Setenv(names.ID, "")
	}
	expectRefusal(t, s.openError(t, auth.Credentials{}), s.Variables[0].ID)
	for _, names := range s.Variables {
		key := s.Issue(time.Hour)
		t.Setenv(names.ID, key.ID)
		t.Setenv(names.Secret, "")
		expectRefusal(t, s.openError(t, auth.Credentials{}), names.Secret)
		t.Setenv(names.Secret, key.Secret+"\n")
		t.Setenv(names.Token, key.Token)
		must(t, write(t, s.open(t, auth.Credentials{})))
		t.Setenv(names.ID, "")
	}
}

func instanceRole(t *testing.T, s Subject) {
	// Expiry is stated in whole seconds, so the key is renewed within half of this.
	const life = 3 * time.Second
	s.SetKeyLife(life)
	var requests atomic.Int32
	s.Intercept(func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		requests.Add(1)
		bucket.ServeHTTP(w, r)
	})
	opened := s.open(t, auth.Credentials{InstanceRole: true, MetadataEndpoint: s.StartMetadata(t)})
	s.SetKeyLife(time.Hour)
	time.Sleep(life / 2)
	s.ExpireKeys()
	must(t, write(t, opened))
	if requests.Load() != 1 {
		t.Fatalf("the old key was tried: %d requests", requests.Load())
	}
}

func noInstanceRole(t *testing.T, s Subject) {
	metadata := httptest.NewServer(http.NotFoundHandler())
	c := auth.Credentials{InstanceRole: true, MetadataEndpoint: metadata.URL}
	expectRefusal(t, s.openError(t, c), "attach a role")
	metadata.Close()
	if err := s.openError(t, c); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}

func assumedRole(t *testing.T, s Subject) {
	role := auth.Role{ARN: s.RoleARN, ExternalID: ExternalID, Endpoint: s.StartTokenService(t)}
	must(t, write(t, s.open(t, auth.Credentials{Key: permanentKey().Key, AssumeRole: &role})))

	role.SessionName, role.Duration = "nightly", 20*time.Minute
	opened := s.open(t, auth.Credentials{InstanceRole: true, MetadataEndpoint: s.StartMetadata(t), AssumeRole: &role})
	s.ExpireKeys()
	var group errgroup.Group
	for range 8 {
		group.Go(func() error { return write(t, opened) })
	}
	must(t, group.Wait())
	if !slices.Equal(s.Assumed(), []string{"lakefeed 1h0m0s", "nightly 20m0s", "nightly 20m0s"}) {
		t.Fatalf("the role's sessions are %q", s.Assumed())
	}
}

func refusedRole(t *testing.T, s Subject) {
	key := s.Issue(time.Hour)
	role := auth.Role{ARN: s.RoleARN, ExternalID: "another", Endpoint: s.StartTokenService(t)}
	c := auth.Credentials{Key: &key, AssumeRole: &role}
	expectRefusal(t, s.openError(t, c), "does not trust")
	key.Secret += "x"
	expectRefusal(t, s.openError(t, c), "Signature")
	role.Duration = time.Minute
	expectRefusal(t, s.openError(t, c), "15m")

	gone := httptest.NewTLSServer(http.NotFoundHandler())
	gone.Close()
	role.Duration, role.Endpoint = 0, gone.URL
	err := s.openError(t, c)
	if !errors.Is(err, store.ErrUnavailable) || strings.Contains(fmt.Sprint(err), SecretMark) {
		t.Fatalf("got %v", err)
	}
}
