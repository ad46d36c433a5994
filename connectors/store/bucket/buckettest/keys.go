package buckettest

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"lakefeed/connectors/auth"
)

// The account's permanent key, and the external id that its role asks for.
const (
	KeyID      = "test-key-id"
	KeySecret  = SecretMark + "lasting"
	ExternalID = "partner-7"
)

// SecretMark starts every secret and token, and survives any escaping, so a test can look for leaks.
const SecretMark = "TopSecret"

// Keys are the keys that an account knows.
type Keys struct {
	mu        sync.Mutex
	temporary []auth.Key
	life      time.Duration
	sessions  []string
}

// Issue makes a temporary key that is valid for life, unless SetKeyLife cut that short.
func (k *Keys) Issue(life time.Duration) auth.Key {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.life != 0 {
		life = k.life
	}
	key := auth.Key{
		ID: "STS." + rand.Text(), Secret: SecretMark + rand.Text(), Token: SecretMark + "+/=" + rand.Text(),
		Expires: time.Now().Add(life),
	}
	k.temporary = append(k.temporary, key)
	return key
}

// Assume is Issue that notes the name of the role's session.
func (k *Keys) Assume(session string, life time.Duration) auth.Key {
	k.mu.Lock()
	k.sessions = append(k.sessions, session+" "+life.String())
	k.mu.Unlock()
	return k.Issue(life)
}

// Assumed returns the name and duration of each session of the role.
func (k *Keys) Assumed() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.sessions)
}

// SetKeyLife sets the life of the keys to come.
func (k *Keys) SetKeyLife(life time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.life = life
}

// ExpireKeys ends every temporary key now.
func (k *Keys) ExpireKeys() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i := range k.temporary {
		k.temporary[i].Expires = time.Now()
	}
}

// Find returns the secret of a known id, and whether token is that key's and unexpired.
func (k *Keys) Find(id, token string) (secret string, valid bool) {
	if id == KeyID {
		return KeySecret, token == ""
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.temporary {
		if key.ID == id {
			return key.Secret, token == key.Token && time.Now().Before(key.Expires)
		}
	}
	return "", false
}
