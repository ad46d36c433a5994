// Package datasource reads the parameters that say how a step reaches an outside system: the name of a configured
// datasource, or an address and credentials in the script. Start at Named.
package datasource

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/configs"
)

var (
	// bucketTypes are the object stores, by the schemes of their addresses.
	bucketTypes = []string{"s3", "oss", "cos"}
	// storeTypes are the datasources that hold objects.
	storeTypes = append([]string{"local"}, bucketTypes...)
	// inlineAccess are the parameters by which DataX, which has no datasources, reaches a bucket.
	inlineAccess = []string{"endpoint", "cname", "region", "bucket", "accessId", "accessKey", "sessionToken"}
)

// Named returns the configured datasource of this name, which must be of one of the types.
func Named(setup *flow.Setup, name script.Value, types ...string) configs.Datasource {
	known := slices.Sorted(maps.Keys(setup.Datasources))
	hint := "declare it under datasources in a configuration, and pass that with -c FILE"
	if near := configs.Nearest(name.Text(), known); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	} else if len(known) > 0 {
		hint = "the configuration has " + strings.Join(known, ", ")
	}
	d, found := setup.Datasources[name.Text()]
	switch {
	case name.Blank():
		name.Fail("missing; give the name of a datasource: %s", hint)
	case !found:
		name.Fail("there is no datasource %q; %s", name.Text(), hint)
	case !slices.Contains(types, d.Type):
		name.Fail("%q is of type %s, and this step needs one of type %s",
			name.Text(), d.Type, strings.Join(types, " or "))
	}
	return d
}

// Store returns the store of an oss, s3 or cos step: a datasource of any store type, or a bucket in the script.
func Store(setup *flow.Setup, step script.Step) configs.Datasource {
	p := step.Parameter
	for _, name := range []string{"proxyHost", "proxyPort", "proxyUsername", "proxyPassword"} {
		if v := p.Get(name); !v.Blank() {
			v.Fail("not supported: name a proxy in the HTTPS_PROXY environment variable")
		}
	}
	if name := p.Get("datasource"); !name.Blank() || p.Get("bucket").Blank() {
		p.MarkUnused(inlineAccess...)
		return Named(setup, name, storeTypes...)
	}
	return inlineBucket(step.Type, p)
}

func inlineBucket(storeType string, p script.Value) configs.Datasource {
	d := configs.Datasource{Type: storeType, Bucket: p.Get("bucket").Text()}
	if strings.ContainsAny(d.Bucket, "/:@") {
		p.Get("bucket").Fail("give the bucket's bare name")
	}
	endpoint := p.Get("endpoint")
	if domain := p.Get("cname"); !domain.Blank() && d.Type != "s3" {
		p.MarkUnused("endpoint")
		endpoint = domain
		d.CNAME = true
	} else {
		p.MarkUnused("cname")
	}
	d.Endpoint = Endpoint(endpoint)
	d.Region = p.Get("region").Text()
	if id, key := p.Get("accessId"), p.Get("accessKey"); !id.Blank() || !key.Blank() {
		d.Credentials = readCredentials(id, key, p.Get("sessionToken"))
	} else {
		p.MarkUnused("sessionToken")
	}
	return d
}

// Endpoint reads the address of an HTTP service, which may be blank or lack its scheme.
func Endpoint(endpoint script.Value) string {
	address := strings.TrimSpace(endpoint.Text())
	if address != "" && !isPlainHTTPAddress(address) {
		// The address stays out of the message, since it may hold a password.
		endpoint.Fail("expected an address such as https://host:port, without a login or a query")
	}
	return address
}

func isPlainHTTPAddress(address string) bool {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

func readCredentials(id, key, token script.Value) *configs.Credentials {
	return &configs.Credentials{
		AccessKeyID:     configs.Secret(id.Required("the key's id").Text()),
		SecretAccessKey: configs.Secret(key.Required("the key's secret").Text()),
		SessionToken:    configs.Secret(token.Text()),
	}
}
