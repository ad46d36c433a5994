package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"lakefeed/internal/retry"
)

const maxMetadataBytes = 64 << 10

// metadataClient uses no proxy and follows no redirect: only this machine's own service may answer.
var metadataClient = &http.Client{
	Transport: &http.Transport{
		DialContext:       (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		DisableKeepAlives: true,
	},
	CheckRedirect: NoRedirects,
}

// RequestMetadata returns an instance metadata service's answer. Its errors quote none of the answer.
func RequestMetadata(ctx context.Context, method, address string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return "", err
	}
	request.Header = header
	response, err := metadataClient.Do(request)
	if err != nil {
		return "", fmt.Errorf("no metadata service answers: %w", ConnectionError(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case retry.IsTransientStatus(status):
		return "", retry.Transient(fmt.Errorf("the metadata service answered %d", status))
	case status != http.StatusOK:
		return "", fmt.Errorf("the metadata service answered %d; attach a role to the instance", status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMetadataBytes))
	if err != nil {
		return "", ConnectionError(err)
	}
	return strings.TrimSpace(string(body)), nil
}

// ReadInstanceKey finds the instance's role in the listing at rolesURL, and decodes its JSON document into key.
func ReadInstanceKey(ctx context.Context, rolesURL string, header http.Header, key any) error {
	roles, err := RequestMetadata(ctx, http.MethodGet, rolesURL, header)
	if err != nil {
		return err
	}
	role, _, _ := strings.Cut(roles, "\n")
	if role == "" {
		return errors.New("the instance has none; attach a role to it")
	}
	text, err := RequestMetadata(ctx, http.MethodGet, rolesURL+url.PathEscape(role), header)
	if err != nil {
		return err
	}
	var outcome struct{ Code string }
	err = errors.Join(json.Unmarshal([]byte(text), &outcome), json.Unmarshal([]byte(text), key))
	if err != nil || outcome.Code != "Success" {
		// The decoder's error is left out, because it could quote the key.
		return retry.Transient(fmt.Errorf("the metadata service gave no key for the role %s", role))
	}
	return nil
}
