package catalogs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
)

// Lent is the way to an S3 bucket that a catalog hands out with a table.
type Lent struct {
	Endpoint, Region string
	PathStyle        *bool
	// Keys renews itself, and is to be asked at each request.
	Keys aws.CredentialsProvider
}

// OpenLent returns the store of the bucket that holds an address.
type OpenLent func(ctx context.Context, url string, lent Lent) (store.Store, error)

// grant is the access to one table's location.
type grant struct {
	location string
	store    store.Store
	key      lease[aws.Credentials]
}

// entry adds the store that the reply lends. staged is the request that a table which does not exist yet came from.
func (r *REST) entry(ctx context.Context, name lake.Name, reply tableReply, staged *createRequest) (iceberg.Entry, error) {
	entry := iceberg.Entry{URL: reply.URL, Metadata: reply.Metadata}
	if reply.Metadata == nil {
		return entry, r.wrap(errors.New("its answer has no table metadata"))
	}
	if r.config.OpenLent == nil || len(reply.Credentials) == 0 && reply.Config["s3.access-key-id"] == "" {
		return entry, nil
	}
	var metadata struct{ Location string }
	_ = json.Unmarshal(reply.Metadata, &metadata) // the caller parses it all, and complains
	settings := reply.settingsFor(metadata.Location)
	key, lent := keyIn(settings)
	if !lent || !strings.HasPrefix(metadata.Location, "s3") {
		return entry, nil
	}

	r.lock.Lock()
	g := r.grants[name]
	r.lock.Unlock()
	if g != nil && g.location == metadata.Location {
		g.key.set(key, key.Expires)
		entry.Store = g.store
		return entry, nil
	}
	g = &grant{location: metadata.Location}
	g.key.set(key, key.Expires)
	way := Lent{Endpoint: settings["s3.endpoint"], Region: cmp.Or(settings["s3.region"], settings["client.region"])}
	if pathStyle, err := strconv.ParseBool(settings["s3.path-style-access"]); err == nil {
		way.PathStyle = &pathStyle
	}
	way.Keys = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		return g.key.get(func() (aws.Credentials, time.Time, error) {
			key, err := r.renew(ctx, name, g.location, staged)
			return key, key.Expires, err
		})
	})
	var err error
	if g.store, err = r.config.OpenLent(ctx, g.location, way); err != nil {
		return entry, err
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.grants[name], entry.Store = g, g.store
	return entry, nil
}

// renew loads the table again, which works also on servers that have no route for credentials alone.
func (r *REST) renew(ctx context.Context, name lake.Name, location string, staged *createRequest) (aws.Credentials, error) {
	reply, err := r.load(ctx, name)
	if absent(err) && staged != nil {
		again := *staged
		again.Location = location
		reply, err = r.create(ctx, name, again)
	}
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("renew the credentials for %s: %w", name, err)
	}
	key, lent := keyIn(reply.settingsFor(location))
	if !lent {
		return key, r.wrap(fmt.Errorf("it no longer lends credentials for %s", location))
	}
	return key, nil
}

// settingsFor lays the credentials of the longest matching prefix over the table's configuration.
func (t tableReply) settingsFor(location string) map[string]string {
	var best map[string]string
	longest := -1
	for _, c := range t.Credentials {
		if strings.HasPrefix(location+"/", c.Prefix) && len(c.Prefix) > longest {
			best, longest = c.Config, len(c.Prefix)
		}
	}
	settings := map[string]string{}
	maps.Copy(settings, t.Config)
	if best["s3.access-key-id"] != "" {
		// These belong to the key that is being replaced.
		delete(settings, "s3.session-token")
		delete(settings, "s3.session-token-expires-at-ms")
	}
	maps.Copy(settings, best)
	return settings
}

func keyIn(settings map[string]string) (key aws.Credentials, found bool) {
	key = aws.Credentials{AccessKeyID: settings["s3.access-key-id"], SecretAccessKey: settings["s3.secret-access-key"], SessionToken: settings["s3.session-token"]}
	if millis, err := strconv.ParseInt(settings["s3.session-token-expires-at-ms"], 10, 64); err == nil {
		key.CanExpire, key.Expires = true, time.UnixMilli(millis)
	}
	return key, key.HasKeys()
}
