//go:build linux

package main

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	"lakefeed/test/rig"
)

// measureSlowStore reaches the S3 server through a proxy that delays each request.
// The proxy competes with lakefeed for the cores.
func (b *bench) measureSlowStore(data *dataset, id string) (sample, error) {
	server, err := url.Parse(b.S3.Endpoint)
	if err != nil {
		return sample{}, err
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, WriteBufferSize: 256 << 10, DisableCompression: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			time.Sleep(b.storeDelay)
			// Only the URL changes. The Host header must stay, because the signature covers it.
			r.Out.URL.Scheme = server.Scheme
			r.Out.URL.Host = server.Host
		},
	})
	defer proxy.Close()
	pipeline := b.pipeline(b.table(id), data, id)
	pipeline.Lake["store"].(rig.Section)["endpoint"] = proxy.URL
	return b.measureInto(b.table(id), data, pipeline, b.PyIceberg)
}
