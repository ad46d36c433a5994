package osstest

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store/bucket/buckettest"
)

type document = map[string]any

func describe(key auth.Key) document {
	return document{
		"AccessKeyId": key.ID, "AccessKeySecret": key.Secret, "SecurityToken": key.Token,
		"Expiration": key.Expires.UTC().Format(time.RFC3339),
	}
}

// StartMetadata returns the address of a metadata service in hardened mode, where a token is required.
func (s Server) StartMetadata(t testing.TB) string {
	const token, folder = "metadata-token", "/latest/meta-data/ram/security-credentials/"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" &&
			r.Header.Get("X-aliyun-ecs-metadata-token-ttl-seconds") != "":
			fmt.Fprint(w, token)
		case r.Header.Get("X-aliyun-ecs-metadata-token") != token:
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == folder:
			fmt.Fprint(w, "instance-role")
		case r.URL.Path == folder+"instance-role":
			key := describe(s.Issue(6 * time.Hour))
			key["Code"] = "Success"
			_ = json.NewEncoder(w).Encode(key)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// StartTokenService returns the address of an STS that hands out RoleARN for buckettest.ExternalID.
// The SDK speaks only https and copies http.DefaultTransport, so that variable is replaced by a transport that trusts
// the server until the test ends. The test must not run in parallel with others.
func (s Server) StartTokenService(t testing.TB) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, answer := s.assumeRole(r)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer)
	}))
	usual := http.DefaultTransport
	http.DefaultTransport = server.Client().Transport
	t.Cleanup(func() {
		http.DefaultTransport = usual
		server.Close()
	})
	return server.URL
}

// assumeRole checks an RPC signature of version 1.0.
func (s Server) assumeRole(r *http.Request) (int, document) {
	refuse := func(status int, code, message string) (int, document) {
		return status, document{"Code": code, "Message": message}
	}
	if r.ParseForm() != nil || r.Form.Get("Action") != "AssumeRole" || r.Form.Get("Version") != "2015-04-01" {
		return refuse(http.StatusNotFound, "InvalidAction.NotFound", "The action is unknown.")
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(r.Form)) {
		if name != "Signature" {
			pairs = append(pairs, buckettest.Escape(name)+"="+buckettest.Escape(r.Form.Get(name)))
		}
	}
	text := r.Method + "&%2F&" + buckettest.Escape(strings.Join(pairs, "&"))
	life, _ := time.ParseDuration(r.Form.Get("DurationSeconds") + "s")
	switch secret, valid := s.Find(r.Form.Get("AccessKeyId"), r.Form.Get("SecurityToken")); {
	case !valid:
		return refuse(http.StatusNotFound, "InvalidAccessKeyId.NotFound", "The key is unknown.")
	case r.Form.Get("Signature") != base64.StdEncoding.EncodeToString(buckettest.MAC(sha1.New, secret+"&", text)):
		// The real service quotes the text too, and with it the session token.
		return refuse(http.StatusBadRequest, "SignatureDoesNotMatch",
			"The signature is wrong. The string to sign is:"+text)
	case life < 15*time.Minute || r.Form.Get("RoleSessionName") == "":
		return refuse(http.StatusBadRequest, "InvalidParameter", "The duration or the session's name is wrong.")
	case r.Form.Get("RoleArn") != RoleARN || r.Form.Get("ExternalId") != buckettest.ExternalID:
		return refuse(http.StatusForbidden, "NoPermission", "The role does not trust the caller.")
	}
	return http.StatusOK, document{"Credentials": describe(s.Assume(r.Form.Get("RoleSessionName"), life))}
}
