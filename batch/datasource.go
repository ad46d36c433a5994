package batch

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/configs"
)

// inlineAccess is how DataX, which has no datasources, reaches a bucket.
var inlineAccess = []string{"endpoint", "cname", "region", "bucket", "accessId", "accessKey", "sessionToken"}

var storeKinds = []string{"local", "s3", "oss", "cos"}

func (j *Job) readDatasource(step script.Step) configs.Datasource {
	p := step.Parameter
	for _, name := range []string{"proxyHost", "proxyPort", "proxyUsername", "proxyPassword"} {
		if v := p.Get(name); !v.Blank() {
			v.Fail("not supported: name a proxy in the HTTPS_PROXY environment variable")
		}
	}
	name := p.Get("datasource")
	if !name.Blank() || p.Get("bucket").Blank() {
		p.Unused(inlineAccess...)
		return j.namedDatasource(name, storeKinds...)
	}
	d := configs.Datasource{Type: step.Type, Bucket: p.Get("bucket").Text()}
	if strings.ContainsAny(d.Bucket, "/:@") {
		p.Get("bucket").Fail("give the bucket's bare name")
	}
	endpoint := p.Get("endpoint")
	if domain := p.Get("cname"); !domain.Blank() && d.Type != "s3" {
		p.Unused("endpoint")
		endpoint, d.CNAME = domain, true
	} else {
		p.Unused("cname")
	}
	d.Endpoint, d.Region = readEndpoint(endpoint), p.Get("region").Text()
	if id, key := p.Get("accessId"), p.Get("accessKey"); !id.Blank() || !key.Blank() {
		d.Credentials = readCredentials(id, key, p.Get("sessionToken"))
	} else {
		p.Unused("sessionToken")
	}
	return d
}

// namedDatasource finds a datasource, which must be of one of the kinds if any are given.
func (j *Job) namedDatasource(name script.Value, kinds ...string) configs.Datasource {
	known := slices.Sorted(maps.Keys(j.options.Datasources))
	d, found := j.options.Datasources[name.Text()]
	hint := "declare it under datasources in a configuration, and pass that with -c FILE"
	if near := configs.Nearest(name.Text(), known); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	} else if len(known) > 0 {
		hint = "the configuration has " + strings.Join(known, ", ")
	}
	if name.Blank() {
		name.Fail("missing; give the name of a datasource: %s", hint)
	} else if !found {
		name.Fail("there is no datasource %q; %s", name.Text(), hint)
	} else if len(kinds) > 0 && !slices.Contains(kinds, d.Type) {
		name.Fail("%q is of type %s, and this step needs one of type %s", name.Text(), d.Type, strings.Join(kinds, " or "))
	}
	return d
}

func readEndpoint(endpoint script.Value) string {
	text := strings.TrimSpace(endpoint.Text())
	address := text
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	// The address stays out of the message, since it may hold a password.
	if u, err := url.Parse(address); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "") {
		endpoint.Fail("expected an address such as https://host:port, without a login or a query")
	}
	return text
}

func readCredentials(id, key, token script.Value) *configs.Credentials {
	return &configs.Credentials{
		AccessKeyID:     configs.Secret(id.Required("the key's id").Text()),
		SecretAccessKey: configs.Secret(key.Required("the key's secret").Text()),
		SessionToken:    configs.Secret(token.Text()),
	}
}

// readWarehouse takes an address, or a prefix in a datasource. An address borrows
// the access of the first datasource on its bucket, as a pipeline's does.
func (j *Job) readWarehouse(p script.Value) configs.Datasource {
	at, access := p.Get("warehouse"), p.Get("store")
	scheme, rest, isURL := strings.Cut(at.Text(), "://")
	if name := p.Get("datasource"); !name.Blank() {
		p.Unused("store")
		if isURL || slices.Contains(strings.Split(at.Text(), "/"), "..") {
			at.Fail("with a datasource, give a prefix inside it")
		}
		d := j.namedDatasource(name, storeKinds...)
		if prefix := strings.Trim(strings.TrimPrefix(at.Text(), "./"), "/"); prefix != "" {
			d.Root = strings.TrimSuffix(d.Root, "/") + "/" + prefix
		}
		return d
	}
	at.Required("a folder or an address such as s3://bucket/prefix, or else a datasource")
	if scheme = strings.ToLower(scheme); !isURL || scheme == "file" {
		p.Unused("store")
		if !isURL {
			rest = at.Text()
		}
		return configs.Datasource{Type: "local", Root: rest}
	}
	d := configs.Datasource{Type: scheme}
	if d.Bucket, d.Root, _ = strings.Cut(rest, "/"); !slices.Contains(objectSteps, scheme) || d.Bucket == "" || strings.ContainsAny(d.Bucket, ":@") {
		at.Fail("expected a folder, or bucket/prefix after s3://, oss:// or cos://; the endpoint and credentials go under store")
	}
	if access.Blank() {
		for _, name := range slices.Sorted(maps.Keys(j.options.Datasources)) {
			if named := j.options.Datasources[name]; named.Type == d.Type && named.Bucket == d.Bucket {
				d.Store = named.Store
				break
			}
		}
		return d
	}
	d.Endpoint, d.Region = readEndpoint(access.Get("endpoint")), access.Get("region").Text()
	if scheme != "s3" {
		d.CNAME = access.Get("cname").Bool(false)
	} else if style := access.Get("pathStyle"); !style.Blank() {
		d.PathStyle = new(style.Bool(false))
	}
	if c := access.Get("credentials"); !c.Blank() {
		d.Credentials = readCredentials(c.Get("accessKeyId"), c.Get("secretAccessKey"), c.Get("sessionToken"))
	}
	return d
}
