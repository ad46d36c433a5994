package costest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"lakefeed/connectors/store/bucket/buckettest"
)

type document = map[string]any

// StartMetadata returns the address of a metadata service.
func (s Server) StartMetadata(t testing.TB) string {
	const folder = "/latest/meta-data/cam/security-credentials/"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case folder:
			fmt.Fprint(w, "instance-role")
		case folder + "instance-role":
			key := s.Issue(6 * time.Hour)
			_ = json.NewEncoder(w).Encode(document{
				"Code": "Success", "TmpSecretId": key.ID, "TmpSecretKey": key.Secret, "Token": key.Token,
				"ExpiredTime": key.Expires.Unix(),
			})
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// StartTokenService returns the address of an STS that hands out RoleARN for buckettest.ExternalID.
func (s Server) StartTokenService(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A refusal has the status 200 too.
		_ = json.NewEncoder(w).Encode(document{"Response": s.assumeRole(r)})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var authorization = regexp.MustCompile(`^TC3-HMAC-SHA256 Credential=([^/]+)/([\d-]{10}/sts/tc3_request), ` +
	`SignedHeaders=([^,]+), Signature=([0-9a-f]{64})$`)

func (s Server) assumeRole(r *http.Request) document {
	refuse := func(code, message string) document {
		return document{"Error": document{"Code": code, "Message": message}, "RequestId": "1"}
	}
	var asked struct {
		RoleArn, RoleSessionName, ExternalID string
		DurationSeconds                      int
	}
	body, _ := io.ReadAll(r.Body)
	stated := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	signedAt, _ := strconv.ParseInt(r.Header.Get("X-TC-Timestamp"), 10, 64)
	if stated == nil || time.Since(time.Unix(signedAt, 0)).Abs() > 5*time.Minute {
		return refuse("AuthFailure.InvalidAuthorization", "The request has no fresh signature.")
	}
	switch secret, valid := s.Find(stated[1], r.Header.Get("X-TC-Token")); {
	case !valid:
		return refuse("AuthFailure.SecretIdNotFound", "The key is unknown.")
	case stated[4] != signatureV3(r, body, secret, stated[2], stated[3]):
		return refuse("AuthFailure.SignatureFailure", "The signature is wrong.")
	case r.Header.Get("X-TC-Action") != "AssumeRole" || r.Header.Get("X-TC-Version") != "2018-08-13" ||
		r.Header.Get("X-TC-Region") != Region:
		return refuse("InvalidAction", "The action, version or region is unknown.")
	case json.Unmarshal(body, &asked) != nil || asked.RoleSessionName == "" || asked.DurationSeconds > 43200:
		return refuse("InvalidParameter.ParamError", "The duration or the session's name is wrong.")
	case asked.RoleArn != RoleARN || asked.ExternalID != buckettest.ExternalID:
		return refuse("UnauthorizedOperation", "The role does not trust the caller.")
	}
	key := s.Assume(asked.RoleSessionName, time.Duration(asked.DurationSeconds)*time.Second)
	return document{
		"Credentials": document{"TmpSecretId": key.ID, "TmpSecretKey": key.Secret, "Token": key.Token},
		"ExpiredTime": key.Expires.Unix(),
		"RequestId":   "1",
	}
}

func signatureV3(r *http.Request, body []byte, secret, scope, signed string) string {
	var headers strings.Builder
	for _, name := range names(signed) {
		fmt.Fprintf(&headers, "%s:%s\n", name, strings.ToLower(buckettest.Header(r, name)))
	}
	canonical := fmt.Sprintf("%s\n/\n%s\n%s\n%s\n%x",
		r.Method, r.URL.RawQuery, headers.String(), signed, sha256.Sum256(body))
	text := fmt.Sprintf("TC3-HMAC-SHA256\n%s\n%s\n%x",
		r.Header.Get("X-TC-Timestamp"), scope, sha256.Sum256([]byte(canonical)))
	return fmt.Sprintf("%x", buckettest.MAC(sha256.New, "TC3"+secret, append(strings.Split(scope, "/"), text)...))
}
