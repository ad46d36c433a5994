// Package auth chooses the key that signs a bucket's requests, and renews
// it when it is temporary.
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// Key is an access key. A temporary one has a token.
type Key struct {
	ID, Secret, Token string
	// Expires is zero for a key that cannot be renewed.
	Expires time.Time
}

// Format keeps the key out of whatever prints it.
func (Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, hidden) }

const hidden = "[hidden]"

// Hide removes the key's secrets from a server's message.
func (k Key) Hide(text string) string {
	for _, secret := range []string{k.Token, k.Secret} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, hidden)
		}
	}
	return text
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

// Completed returns the role with its defaults.
func (r Role) Completed() (Role, error) {
	r.SessionName, r.Duration = cmp.Or(r.SessionName, "lakefeed"), cmp.Or(r.Duration, time.Hour)
	switch {
	case r.ARN == "":
		return r, errors.New("the role to assume has no ARN")
	case r.Duration < 15*time.Minute || r.Duration > 12*time.Hour:
		return r, fmt.Errorf("a role's duration is from 15m to 12h, not %s", r.Duration)
	}
	return r, nil
}

// Config says where keys come from: Key, the instance's role, or else the environment.
type Config struct {
	Key          *Key
	InstanceRole bool
	// MetadataEndpoint replaces the address at which InstanceRole is looked up.
	MetadataEndpoint string
	// AssumeRole is assumed with the key from there.
	AssumeRole *Role
}

// Source returns a key. A refusal is a *bucket.Reply without a status; any other failure may pass.
type Source func(context.Context) (Key, error)

// Cloud is how one vendor hands out keys.
type Cloud struct {
	// Variables name an id, a secret and a token. The first set with an id is used.
	Variables [][3]string
	// Metadata is the address of the instance metadata service.
	Metadata     string
	InstanceRole func(ctx context.Context, metadata string) (Key, error)
	Assume       func(ctx context.Context, with Key, role Role) (Key, error)
}

// Source checks c and makes no request.
func (cloud Cloud) Source(c Config) (Source, error) {
	base, err := cloud.base(c)
	if err != nil || c.AssumeRole == nil {
		return base, err
	}
	role, err := c.AssumeRole.Completed()
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Key, error) {
		key, err := base(ctx)
		if err != nil {
			return Key{}, err
		}
		if key, err = cloud.Assume(ctx, key, role); err != nil {
			return Key{}, fmt.Errorf("assume the role %s: %w", role.ARN, err)
		}
		return key, nil
	}, nil
}

func (cloud Cloud) base(c Config) (Source, error) {
	switch {
	case c.Key != nil && c.InstanceRole:
		return nil, errors.New("give a key or use the instance's role, not both")
	case c.InstanceRole:
		return func(ctx context.Context) (Key, error) {
			key, err := cloud.InstanceRole(ctx, cmp.Or(strings.TrimSuffix(c.MetadataEndpoint, "/"), cloud.Metadata))
			if err != nil {
				return Key{}, fmt.Errorf("get the key of this instance's role: %w", err)
			}
			return key, nil
		}, nil
	case c.MetadataEndpoint != "":
		return nil, errors.New("a metadata endpoint is only for the instance's role")
	case c.Key != nil:
		return fixed(*c.Key, "the credentials need both an access key id and its secret")
	}
	for _, names := range cloud.Variables {
		if key := (Key{ID: os.Getenv(names[0]), Secret: os.Getenv(names[1]), Token: os.Getenv(names[2])}); key.ID != "" {
			return fixed(key, names[0]+" is set, but "+names[1]+" is not")
		}
	}
	return nil, fmt.Errorf("no credentials: set a key or instanceRole under credentials in the configuration, or %s and %s",
		cloud.Variables[0][0], cloud.Variables[0][1])
}

func fixed(key Key, incomplete string) (Source, error) {
	// A secret read from a file often ends in a line break.
	key = Key{ID: strings.TrimSpace(key.ID), Secret: strings.TrimSpace(key.Secret), Token: strings.TrimSpace(key.Token)}
	if key.ID == "" || key.Secret == "" {
		return nil, errors.New(incomplete)
	}
	return func(context.Context) (Key, error) { return key, nil }, nil
}
