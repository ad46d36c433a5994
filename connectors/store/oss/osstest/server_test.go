package osstest

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// The request and its signature are the example that Alibaba's SDKs for other languages test with.
func TestSignatureOfThePublishedExample(t *testing.T) {
	r := httptest.NewRequest(http.MethodPut,
		"/?param1=value1&%2Bparam1=value3&%7Cparam1=value4&%2Bparam2&%7Cparam2&param2", nil)
	r.Header = http.Header{
		"X-Oss-Head1": {"value"}, "Abc": {"value"}, "Content-Type": {"text/plain"},
		"X-Oss-Content-Sha256": {"UNSIGNED-PAYLOAD"}, "X-Oss-Date": {"20231216T162057Z"},
	}
	got := signature(r, "/bucket/1234+-/123/1.txt", "sk", "20231216/cn-hangzhou/oss/aliyun_v4_request", "")
	if got != "e21d18daa82167720f9b1047ae7e7f1ce7cb77a31e8203a7d5f4624fa0284afe" {
		t.Fatalf("got %s", got)
	}
}
