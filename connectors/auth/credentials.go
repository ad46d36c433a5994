package auth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The bounds that AWS, Alibaba Cloud and Tencent Cloud all accept for the life of an assumed role's key.
const (
	MinRoleDuration = 15 * time.Minute
	MaxRoleDuration = 12 * time.Hour
)

// keyTimeout bounds the requests for one key. It leaves most of a store request's time for that request.
const keyTimeout = 10 * time.Second

var errKeyAndInstanceRole = errors.New("give a key or use the instance's role, not both")

// Credentials say where a cloud's access keys come from: Key, the instance's role, or else the environment.
type Credentials struct {
	Key          *Key
	InstanceRole bool
	// MetadataEndpoint replaces the address at which the instance's role is looked up.
	MetadataEndpoint string
	// AssumeRole, if set, is assumed with the key that the other fields give.
	AssumeRole *Role
}

// Key is an access key. A temporary one has a token.
type Key struct {
	ID, Secret, Token string
	// Expires is zero for a key that cannot be renewed.
	Expires time.Time
}

// Format keeps the key out of whatever prints it.
func (Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, redacted) }

// Redact removes the key's secrets from a server's message.
func (k Key) Redact(text string) string { return Redact(text, k.Token, k.Secret) }

// trimmed drops the line break in which a secret that was read from a file often ends.
func (k Key) trimmed() Key {
	return Key{ID: strings.TrimSpace(k.ID), Secret: strings.TrimSpace(k.Secret), Token: strings.TrimSpace(k.Token)}
}

// Role is a role to assume, in this account or another.
type Role struct {
	ARN, ExternalID string
	// SessionName, which audit logs show, defaults to "lakefeed".
	SessionName string
	// Duration is the life of each key, an hour by default.
	Duration time.Duration
	// Endpoint replaces the cloud's own token service.
	Endpoint string
}

// withDefaults also checks the role.
func (r Role) withDefaults() (Role, error) {
	r.SessionName = cmp.Or(r.SessionName, "lakefeed")
	r.Duration = cmp.Or(r.Duration, time.Hour)
	switch {
	case r.ARN == "":
		return r, errors.New("the role to assume has no ARN")
	case r.Duration < MinRoleDuration || r.Duration > MaxRoleDuration:
		return r, fmt.Errorf("a role's duration is from 15m to 12h, not %s", r.Duration)
	}
	return r, nil
}
