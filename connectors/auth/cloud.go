package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"lakefeed/internal/retry"
)

// ErrMalformedKeyReply is transient, because it is also what a gateway's error page looks like.
var ErrMalformedKeyReply = retry.Transient(errors.New("the token service answered with neither a key nor a reason"))

// KeySource returns an access key within keyTimeout. It caches nothing.
type KeySource func(context.Context) (Key, error)

// KeyVariables name the environment variables that hold a key.
type KeyVariables struct{ ID, Secret, Token string }

// Cloud is how a vendor other than AWS hands out keys. The SDKs of Alibaba Cloud and Tencent Cloud have credential
// chains too, but theirs take no context and do not say when a key expires.
type Cloud struct {
	// Variables are tried in order. The first whose ID is set is used.
	Variables []KeyVariables
	// MetadataURL is the usual address of the instance metadata service.
	MetadataURL string
	// InstanceKey gets the key of the instance's role.
	InstanceKey func(ctx context.Context, metadataURL string) (Key, error)
	// AssumeRole trades the caller's key for one of the role.
	AssumeRole func(ctx context.Context, caller Key, role Role) (Key, error)
}

// Source checks the credentials and returns the source of their access keys. It makes no request.
func (c Cloud) Source(credentials Credentials) (KeySource, error) {
	source, err := c.callerSource(credentials)
	if err != nil {
		return nil, err
	}
	if credentials.AssumeRole != nil {
		role, err := credentials.AssumeRole.withDefaults()
		if err != nil {
			return nil, err
		}
		source = c.roleSource(source, role)
	}
	return func(ctx context.Context) (Key, error) {
		ctx, cancel := context.WithTimeout(ctx, keyTimeout)
		defer cancel()
		return source(ctx)
	}, nil
}

// callerSource returns the source of the caller's own key, with which any role is then assumed.
func (c Cloud) callerSource(credentials Credentials) (KeySource, error) {
	switch {
	case credentials.Key != nil && credentials.InstanceRole:
		return nil, errKeyAndInstanceRole
	case credentials.InstanceRole:
		return c.instanceSource(cmp.Or(strings.TrimSuffix(credentials.MetadataEndpoint, "/"), c.MetadataURL)), nil
	case credentials.MetadataEndpoint != "":
		return nil, errors.New("a metadata endpoint is only for the instance's role")
	case credentials.Key != nil:
		return staticSource(*credentials.Key, "the credentials need both an access key id and its secret")
	default:
		return c.environmentSource()
	}
}

func (c Cloud) environmentSource() (KeySource, error) {
	for _, names := range c.Variables {
		key := Key{ID: os.Getenv(names.ID), Secret: os.Getenv(names.Secret), Token: os.Getenv(names.Token)}
		if key.ID != "" {
			return staticSource(key, names.ID+" is set, but "+names.Secret+" is not")
		}
	}
	usual := c.Variables[0]
	return nil, fmt.Errorf("no credentials: set a key or instanceRole under credentials in the configuration, "+
		"or %s and %s", usual.ID, usual.Secret)
}

func staticSource(key Key, messageIfIncomplete string) (KeySource, error) {
	key = key.trimmed()
	if key.ID == "" || key.Secret == "" {
		return nil, errors.New(messageIfIncomplete)
	}
	return func(context.Context) (Key, error) { return key, nil }, nil
}

func (c Cloud) instanceSource(metadataURL string) KeySource {
	return func(ctx context.Context) (Key, error) {
		key, err := c.InstanceKey(ctx, metadataURL)
		if err != nil {
			return Key{}, fmt.Errorf("get the key of this instance's role: %w", err)
		}
		return key, nil
	}
}

func (c Cloud) roleSource(callerSource KeySource, role Role) KeySource {
	return func(ctx context.Context) (Key, error) {
		caller, err := callerSource(ctx)
		if err != nil {
			return Key{}, err
		}
		key, err := c.AssumeRole(ctx, caller, role)
		if err != nil {
			return Key{}, fmt.Errorf("assume the role %s: %w", role.ARN, err)
		}
		return key, nil
	}
}
