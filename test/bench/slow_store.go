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

// measureSlowStore puts a proxy before the S3 server that holds each request back. Its copying shares the cores too.
func (b *bench) measureSlowStore(data *dataset, id string) (sample, error) {
	server, err := url.Parse(b.S3.Endpoint)
	if err != nil {
		return sample{}, err
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, WriteBufferSize: 256 << 10, DisableCompression: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			time.Sleep(b.storeDelay)
			r.Out.URL.Scheme, r.Out.URL.Host = server.Scheme, server.Host // the signature covers Host, which stays
		},
	})
	defer proxy.Close()
	pipeline := b.pipeline(b.table(id), data, id)
	pipeline.Lake["store"].(rig.Section)["endpoint"] = proxy.URL
	return b.measureInto(b.table(id), data, pipeline, b.PyIceberg)
}
