package costest

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// The request and its signature are the download example in COS's documentation of signatures.
func TestSignatureOfThePublishedExample(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/exampleobject(%E8%85%BE%E8%AE%AF%E4%BA%91)"+
		"?response-content-type=application%2Foctet-stream&response-cache-control=max-age%3D600", nil)
	r.Host = "examplebucket-1250000000.cos.ap-beijing.myqcloud.com"
	r.Header = http.Header{"Date": {"Thu, 16 May 2019 06:55:53 GMT"}}
	got := signature(r, "937914bf490e9e8c189836aad2052e4feeb35eaf", "1557989753;1557996953",
		names("date;host"), names("response-cache-control;response-content-type"))
	if got != "01681b8c9d798a678e43b685a9f1bba0f6c0e012" {
		t.Fatalf("got %s", got)
	}
}
