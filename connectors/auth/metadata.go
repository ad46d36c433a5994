package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"lakefeed/connectors/store/bucket"
)

const longestMetadata = 64 << 10

// metadataClient uses no proxy and follows no redirect: only this machine's own service may answer.
var metadataClient = &http.Client{
	Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// AskMetadata returns an instance metadata service's answer. Its errors quote none of it.
func AskMetadata(ctx context.Context, method, address string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return "", &bucket.Reply{Message: err.Error()}
	}
	request.Header = header
	response, err := metadataClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("no metadata service answers: %w", bucket.WithoutURL(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= 500 || status == http.StatusTooManyRequests:
		return "", fmt.Errorf("the metadata service answered %d", status)
	case status != http.StatusOK:
		return "", &bucket.Reply{Message: fmt.Sprintf("the metadata service answered %d; attach a role to the instance", status)}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, longestMetadata))
	return strings.TrimSpace(string(body)), err
}

// AskRole decodes into key the document of the role that the folder at address lists.
func AskRole(ctx context.Context, address string, header http.Header, key any) error {
	roles, err := AskMetadata(ctx, http.MethodGet, address, header)
	if err != nil {
		return err
	}
	role, _, _ := strings.Cut(roles, "\n")
	if role == "" {
		return &bucket.Reply{Message: "the instance has none; attach a role to it"}
	}
	document, err := AskMetadata(ctx, http.MethodGet, address+url.PathEscape(role), header)
	if err != nil {
		return err
	}
	var outcome struct{ Code string }
	if json.Unmarshal([]byte(document), &outcome) != nil || outcome.Code != "Success" || json.Unmarshal([]byte(document), key) != nil {
		return fmt.Errorf("the metadata service gave no key for the role %s", role)
	}
	return nil
}
