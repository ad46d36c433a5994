package datasource

import (
	"maps"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/configs"
)

// Warehouse returns the store whose root is a table step's warehouse. The warehouse is a prefix in a datasource, a
// local folder, or the address of a prefix in a bucket.
func Warehouse(setup *flow.Setup, p script.Value) configs.Datasource {
	at := p.Get("warehouse")
	access := p.Get("store")
	if name := p.Get("datasource"); !name.Blank() {
		p.MarkUnused("store")
		return inDatasource(setup, name, at)
	}
	at.Required("a folder or an address such as s3://bucket/prefix, or else a datasource")
	scheme, rest, isURL := strings.Cut(at.Text(), "://")
	if !isURL {
		scheme = "file"
		rest = at.Text()
	}
	scheme = strings.ToLower(scheme)
	if scheme == "file" {
		p.MarkUnused("store")
		return configs.Datasource{Type: "local", Root: rest}
	}

	bucket, prefix, _ := strings.Cut(rest, "/")
	if !slices.Contains(bucketTypes, scheme) || bucket == "" || strings.ContainsAny(bucket, ":@") {
		at.Fail("expected a folder, or bucket/prefix after s3://, oss:// or cos://; " +
			"the endpoint and credentials go under store")
	}
	d := configs.Datasource{Type: scheme, Bucket: bucket, Root: prefix}
	if access.Blank() {
		d.Store = configuredAccess(setup, d)
	} else {
		d.Store = readAccess(scheme, access)
	}
	return d
}

func inDatasource(setup *flow.Setup, name, at script.Value) configs.Datasource {
	if strings.Contains(at.Text(), "://") || slices.Contains(strings.Split(at.Text(), "/"), "..") {
		at.Fail("with a datasource, give a prefix inside it")
	}
	d := Named(setup, name, storeTypes...)
	if prefix := strings.Trim(strings.TrimPrefix(at.Text(), "./"), "/"); prefix != "" {
		d.Root = strings.TrimSuffix(d.Root, "/") + "/" + prefix
	}
	return d
}

// configuredAccess returns the settings of the first datasource on the same bucket, as a pipeline's warehouse does.
func configuredAccess(setup *flow.Setup, d configs.Datasource) configs.Store {
	for _, name := range slices.Sorted(maps.Keys(setup.Datasources)) {
		if named := setup.Datasources[name]; named.Type == d.Type && named.Bucket == d.Bucket {
			return named.Store
		}
	}
	return configs.Store{}
}

// readAccess reads the parameter "store", which has the keys of a pipeline's lake.store.
func readAccess(scheme string, v script.Value) (access configs.Store) {
	access.Endpoint = Endpoint(v.Get("endpoint"))
	access.Region = v.Get("region").Text()
	if scheme != "s3" {
		access.CNAME = v.Get("cname").Bool(false)
	} else if style := v.Get("pathStyle"); !style.Blank() {
		access.PathStyle = new(style.Bool(false))
	}
	if c := v.Get("credentials"); !c.Blank() {
		access.Credentials = readCredentials(c.Get("accessKeyId"), c.Get("secretAccessKey"), c.Get("sessionToken"))
	}
	return access
}
