package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/s3"
)

const roleARN = "arn:aws:iam::123456789012:role/lake-writer"

// account is a metadata service, a token service and a bucket that notes who signed.
type account struct {
	url      string
	sessions atomic.Int32
	signer   atomic.Value
}

func startAccount(t *testing.T, caller string) *account {
	a := &account{}
	const roles = "/latest/meta-data/iam/security-credentials/"
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprint(w, "token")
	})
	mux.HandleFunc("GET "+roles+"{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "own") })
	mux.HandleFunc("GET "+roles+"own", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"instance","SecretAccessKey":%q,"Token":"t","Expiration":%q}`,
			secret, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		asked := fmt.Sprintln(r.FormValue("RoleArn"), r.FormValue("ExternalId"),
			r.FormValue("RoleSessionName"), r.FormValue("DurationSeconds"))
		if asked != roleARN+" partner lakefeed 3600\n" ||
			!strings.Contains(r.Header.Get("Authorization"), "Credential="+caller+"/") {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code>"+
				"<Message>not trusted</Message></Error></ErrorResponse>")
			return
		}
		// The first key is about to expire.
		n := a.sessions.Add(1)
		expires := time.Now().Add(time.Minute + time.Duration(n-1)*time.Hour).UTC().Format(time.RFC3339)
		fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials>"+
			"<AccessKeyId>role%d</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>token%[1]d</SessionToken><Expiration>%[3]s</Expiration>"+
			"</Credentials></AssumeRoleResult></AssumeRoleResponse>", n, secret, expires)
	})
	mux.HandleFunc("PUT /lake/", func(_ http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		a.signer.Store(id + " " + r.Header.Get("X-Amz-Security-Token"))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.url = server.URL
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", a.url)
	t.Setenv("AWS_EC2_METADATA_DISABLED", fmt.Sprint(caller != "instance"))
	t.Setenv("AWS_ACCESS_KEY_ID", "environment")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	return a
}

func (a *account) open(t *testing.T, credentials auth.Credentials) (store.Store, error) {
	identity := auth.AWS{Credentials: credentials}
	return s3.Open(t.Context(), s3.Config{Bucket: "lake", Endpoint: a.url, Identity: identity})
}

func TestAssumedRoleSignsAndIsRenewed(t *testing.T) {
	for caller, credentials := range map[string]auth.Credentials{
		"static": {Key: &auth.Key{ID: "static", Secret: secret}}, "environment": {}, "instance": {InstanceRole: true},
	} {
		t.Run(caller, func(t *testing.T) {
			a := startAccount(t, caller)
			credentials.AssumeRole = &auth.Role{ARN: roleARN, ExternalID: "partner", Endpoint: a.url}
			s, err := a.open(t, credentials)
			if err != nil {
				t.Fatal(err)
			}
			err = errors.Join(s.Put(t.Context(), "a", nil), s.Put(t.Context(), "b", nil))
			if err != nil || a.signer.Load() != "role2 token2" {
				t.Fatalf("got %v, signed by %v", err, a.signer.Load())
			}
		})
	}
}

func TestRefusedRoleIsNamed(t *testing.T) {
	a := startAccount(t, "environment")
	credentials := auth.Credentials{AssumeRole: &auth.Role{ARN: roleARN, Endpoint: a.url}}
	_, err := a.open(t, credentials)
	text := fmt.Sprint(err)
	if !strings.Contains(text, roleARN+": AccessDenied") || strings.Contains(text, secret) ||
		errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
}
