package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// The settings in which a REST catalog vends a key.
const (
	keyIDSetting   = "s3.access-key-id"
	secretSetting  = "s3.secret-access-key"
	tokenSetting   = "s3.session-token"
	expiresSetting = "s3.session-token-expires-at-ms"
)

// defaultKeyLife is assumed for a vended key that does not say when it expires.
const defaultKeyLife = 20 * time.Minute

// VendedAccess is the access to an S3 bucket that a REST catalog hands out with a table.
type VendedAccess struct {
	Endpoint, Region string
	PathStyle        *bool
	// Credentials renew themselves, so a store must ask for them at each request.
	Credentials aws.CredentialsProvider
}

// OpenVended returns the store of the bucket that holds url.
type OpenVended func(ctx context.Context, url string, access VendedAccess) (store.Store, error)

// vendedStore reaches one table's files with vended credentials.
type vendedStore struct {
	location string
	store    store.Store
	keys     *auth.Cache[aws.Credentials]
}

// vendedStoreFor returns the store that a reply gives access to, or nil if it vends no S3 key. The store is opened
// once for each table, and later replies only refresh its key.
func (r *REST) vendedStoreFor(
	ctx context.Context, name lake.Name, reply tableReply, staged *createRequest,
) (store.Store, error) {
	mayHaveKey := len(reply.Credentials) > 0 || reply.Config[keyIDSetting] != ""
	if r.openVended == nil || !mayHaveKey {
		return nil, nil
	}
	var metadata struct{ Location string }
	_ = json.Unmarshal(reply.Metadata, &metadata) // the caller parses it all, and reports what is wrong
	location := metadata.Location
	settings := reply.settingsFor(location)
	key, expires := settings.key()
	if !key.HasKeys() || !strings.HasPrefix(location, "s3") {
		return nil, nil
	}

	r.mu.Lock()
	known := r.vendedStores[name]
	r.mu.Unlock()
	if known != nil && known.location == location {
		known.keys.Set(key, expires)
		return known.store, nil
	}

	keys := auth.NewCache(func(ctx context.Context) (aws.Credentials, time.Time, error) {
		return r.renewKey(ctx, name, location, staged)
	})
	keys.Set(key, expires)
	opened, err := r.openVended(ctx, location, settings.access(aws.CredentialsProviderFunc(keys.Get)))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.vendedStores[name] = &vendedStore{location: location, store: opened, keys: keys}
	return opened, nil
}

// renewKey loads the table again, which works also on servers that have no route for credentials alone.
// A table that has no commit yet is staged again instead, at the same location.
func (r *REST) renewKey(
	ctx context.Context, name lake.Name, location string, staged *createRequest,
) (aws.Credentials, time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := r.load(ctx, name)
	if isNotFound(err) && staged != nil {
		request := *staged
		request.Location = location
		reply, err = r.create(ctx, name, request)
	}
	if err != nil {
		return aws.Credentials{}, time.Time{}, fmt.Errorf("renew the credentials for %s: %w", name, err)
	}
	key, expires := reply.settingsFor(location).key()
	if !key.HasKeys() {
		return key, expires, r.client.wrap(fmt.Errorf("it has stopped vending credentials for %s", location))
	}
	return key, expires, nil
}

// storageSettings are the properties that say how to reach a table's files.
type storageSettings map[string]string

// settingsFor lays the credentials of the longest matching prefix over the table's configuration.
func (t tableReply) settingsFor(location string) storageSettings {
	var best map[string]string
	longest := -1
	for _, c := range t.Credentials {
		if strings.HasPrefix(location+"/", c.Prefix) && len(c.Prefix) > longest {
			best = c.Config
			longest = len(c.Prefix)
		}
	}
	settings := storageSettings{}
	maps.Copy(settings, t.Config)
	if best[keyIDSetting] != "" {
		// These belong to the key that is being replaced.
		delete(settings, tokenSetting)
		delete(settings, expiresSetting)
	}
	maps.Copy(settings, best)
	return settings
}

// key returns the vended key, which may be empty, and when it expires.
func (s storageSettings) key() (aws.Credentials, time.Time) {
	key := aws.Credentials{
		AccessKeyID: s[keyIDSetting], SecretAccessKey: s[secretSetting], SessionToken: s[tokenSetting],
	}
	millis, err := strconv.ParseInt(s[expiresSetting], 10, 64)
	if err != nil {
		return key, time.Now().Add(defaultKeyLife)
	}
	return key, time.UnixMilli(millis)
}

func (s storageSettings) access(credentials aws.CredentialsProvider) VendedAccess {
	access := VendedAccess{
		Endpoint:    s["s3.endpoint"],
		Region:      cmp.Or(s["s3.region"], s["client.region"]),
		Credentials: credentials,
	}
	if pathStyle, err := strconv.ParseBool(s["s3.path-style-access"]); err == nil {
		access.PathStyle = &pathStyle
	}
	return access
}
