//go:build realsystem && linux

package system

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"lakefeed/test/rig"
)

// gateway starts a proxy that adds a feature to a server. allow may answer a request itself, and then returns false.
// rewrite may change the server's response.
func gateway(
	t *testing.T, server string,
	allow func(http.ResponseWriter, *http.Request) bool, rewrite func(*http.Response) error,
) string {
	target, err := url.Parse(server)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = rewrite
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allow(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// vendedCredentials gives the pipeline no key of its own. Each vended key has expired when it arrives, and works once.
func (c catalogUnderTest) vendedCredentials(t *testing.T) {
	var unused sync.Map
	bucket := gateway(t, env.S3.Endpoint, func(w http.ResponseWriter, r *http.Request) bool {
		if _, fresh := unused.LoadAndDelete(r.Header.Get("X-Amz-Security-Token")); !fresh {
			t.Errorf("%s %s came with a key that was not renewed", r.Method, r.URL)
			w.WriteHeader(http.StatusForbidden)
			return false
		}
		r.Header.Del("X-Amz-Security-Token")
		key := aws.Credentials{AccessKeyID: rig.S3AccessKey, SecretAccessKey: rig.S3SecretKey}
		return v4.NewSigner().SignHTTP(r.Context(), key, r, r.Header.Get("X-Amz-Content-Sha256"),
			"s3", rig.S3Region, time.Now()) == nil
	}, nil)
	catalog := gateway(t, "http://"+c.Address, func(w http.ResponseWriter, r *http.Request) bool {
		// Iceberg's server issues this token, and does not ask for it.
		known := r.URL.Path == "/v1/oauth/tokens" ||
			r.Header.Get("Authorization") == "Bearer client-credentials-token:sub=lakefeed"
		if !known {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return known
	}, func(response *http.Response) error {
		var reply map[string]any
		decoder := json.NewDecoder(response.Body)
		decoder.UseNumber()
		if err := decoder.Decode(&reply); err != nil {
			return err
		}
		if reply["metadata"] != nil &&
			response.Request.Header.Get("X-Iceberg-Access-Delegation") == "vended-credentials" {
			token := rand.Text()
			unused.Store(token, true)
			reply["config"] = rig.Section{
				"s3.endpoint": bucket, "s3.path-style-access": "true", "client.region": rig.S3Region,
			}
			reply["storage-credentials"] = []rig.Section{
				{"prefix": "s3://" + rig.S3Bucket + "/served/", "config": rig.Section{
					"s3.access-key-id": "vended", "s3.secret-access-key": "vended", "s3.session-token": token,
					"s3.session-token-expires-at-ms": fmt.Sprint(time.Now().UnixMilli()),
				}},
			}
		}
		body, err := json.Marshal(reply)
		response.Body = io.NopCloser(bytes.NewReader(body))
		response.ContentLength = int64(len(body))
		response.Header.Del("Content-Length")
		return err
	})

	c.warehouse = env.OnDisk
	m := c.mirror(t, setup{format: "debezium"})
	m.Lake["catalog"] = rig.Section{"type": "rest", "uri": catalog, "vendedCredentials": true, "oauth": rig.Section{
		"tokenUrl": catalog + "/v1/oauth/tokens", "clientId": "lakefeed", "clientSecret": "secret",
	}}
	for range 2 {
		m.generate(100)
		m.catchUp()
	}
	m.expectModel(c)
}

// withoutStaging is how AWS's REST catalogs behave. They also want signatures, and to be told a table's location.
func (c catalogUnderTest) withoutStaging(t *testing.T) {
	onlyInFullRun(t)
	catalog := gateway(t, "http://"+c.Address, func(w http.ResponseWriter, r *http.Request) bool {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		signed := strings.Contains(r.Header.Get("Authorization"), "/"+rig.S3Region+"/glue/aws4_request")
		if err != nil || !signed || bytes.Contains(body, []byte(`"stage-create":true`)) {
			w.WriteHeader(http.StatusBadRequest)
			return false
		}
		return true
	}, nil)
	m := c.mirror(t, setup{})
	m.Lake["catalog"] = rig.Section{"type": "rest", "uri": catalog, "sigv4": "glue", "placement": "warehouse"}
	// The server numbers a struct's members in its own way.
	m.send(`{"at":{"x":1,"in":{"y":2}},"tags":[{"z":3}],"id":4}`)
	m.catchUp()
	m.expectRows(`{"at":{"x":1,"in":{"y":2}},"tags":[{"z":3}],"id":4}`)
	if files, err := env.S3.List(m.table.Key("data/")); err != nil || len(files) != 1 {
		t.Errorf("the warehouse has the data files %v: %v", files, err)
	}
}
