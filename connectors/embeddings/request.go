package embeddings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

const (
	// maxAttempts is enough to outlast a rate limit that is counted by the minute.
	maxAttempts = 10
	// connectAttempts is the limit while Connect gets no answer, which suggests a wrong address.
	connectAttempts = 3
	maxWait         = 30 * time.Second
	maxRetryAfter   = 2 * time.Minute
	// A reply may have bytesPerNumber for each number of its vectors, and replyOverheadBytes more.
	bytesPerNumber     = 64
	replyOverheadBytes = 1 << 20
)

// statusError is a reply other than 200.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the service answered %d %s", e.status, http.StatusText(e.status))
	switch e.status {
	case http.StatusUnauthorized:
		return text + ": check apiKey" // the message may quote a part of the key
	case http.StatusNotFound:
		return fmt.Sprintf("%s: %.300q; check modelName and endpoint", text, e.message)
	}
	return fmt.Sprintf("%s: %.300q", text, e.message)
}

// isRefusal reports whether the service objects to what the request holds.
func isRefusal(err error) bool {
	reply, answered := errors.AsType[*statusError](err)
	if !answered {
		return false
	}
	switch reply.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	default:
		return false
	}
}

// request embeds one batch.
func (c *Client) request(ctx context.Context, texts []string) ([][]float32, error) {
	fields := map[string]any{"model": c.options.Model, "input": texts, "encoding_format": "float"}
	if !c.omitDimension {
		fields["dimensions"] = c.options.Dimension
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	limit := int64(len(texts))*int64(c.options.Dimension)*bytesPerNumber + replyOverheadBytes
	reply, err := c.postWithRetries(ctx, body, limit)
	if err != nil {
		return nil, err
	}
	return c.decode(reply, len(texts), limit)
}

// postWithRetries tries again while the service is busy or out of reach.
func (c *Client) postWithRetries(ctx context.Context, body []byte, limit int64) ([]byte, error) {
	attempts := 0
	policy := retry.Policy{FirstWait: c.options.FirstWait, MaxWait: maxWait, MaxAttempts: maxAttempts}
	policy.Retryable = func(err error) bool {
		_, answered := errors.AsType[*statusError](err)
		return retry.IsTransient(err) && (answered || c.connected || attempts < connectAttempts)
	}
	reply, err := retry.Get(ctx, policy, func() ([]byte, error) {
		attempts++
		return c.post(ctx, body, limit)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case retry.IsTransient(err):
		return nil, fmt.Errorf("after %d attempts: %w", attempts, err)
	}
	return reply, err
}

// post makes one request, and reads at most limit bytes of its reply.
func (c *Client) post(ctx context.Context, body []byte, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.options.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, auth.ConnectionError(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if response.StatusCode == http.StatusOK {
		return reply, retry.Transient(err)
	}
	failure := &statusError{status: response.StatusCode, message: c.message(reply)}
	if retry.IsTransientStatus(failure.status) {
		return nil, retry.TransientFor(failure, min(retryAfter(response.Header.Get("Retry-After")), maxRetryAfter))
	}
	return nil, failure
}

// retryAfter reads the header's two forms, a date and a number of seconds. Anything else gives 0.
func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 16)
	return time.Duration(seconds) * time.Second
}

// message returns what a reply says is wrong, without the key.
func (c *Client) message(reply []byte) string {
	var parsed struct{ Error struct{ Message string } }
	_ = json.Unmarshal(reply, &parsed) // any other shape is shown as it is
	text := cmp.Or(parsed.Error.Message, string(bytes.TrimSpace(reply)))
	// In a reply that is shown as it is, the key has JSON's escapes, which some servers use for a slash too.
	quoted, _ := json.Marshal(c.options.Key)
	escaped := string(quoted[1 : len(quoted)-1])
	return auth.Redact(text, c.options.Key, escaped, strings.ReplaceAll(escaped, "/", `\/`))
}

// number is an element of a vector. It refuses null, which some servers write for NaN and a float32 would take as 0.
type number float32

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 32)
	if err != nil {
		return errors.New("a vector holds something other than finite numbers")
	}
	*n = number(value)
	return nil
}

// decode puts the vectors in the order of the texts, which a reply need not keep.
func (c *Client) decode(reply []byte, texts int, limit int64) ([][]float32, error) {
	if int64(len(reply)) >= limit {
		return nil, fmt.Errorf("the reply has more than %d bytes, too many for %d vectors of dimension %d",
			limit, texts, c.options.Dimension)
	}
	var parsed struct {
		Data []struct {
			Index     *int
			Embedding []number
		}
	}
	if err := json.Unmarshal(reply, &parsed); err != nil {
		return nil, fmt.Errorf("the reply is not a list of embeddings (%w): %.100q", err, c.message(reply))
	}
	if len(parsed.Data) != texts {
		return nil, fmt.Errorf("the reply has %d vectors for %d texts: %.100q",
			len(parsed.Data), texts, c.message(reply))
	}
	vectors := make([][]float32, texts)
	for at, item := range parsed.Data {
		if item.Index != nil {
			at = *item.Index
		}
		if at < 0 || at >= texts || vectors[at] != nil {
			return nil, fmt.Errorf("the reply's index %d is repeated or out of range", at)
		}
		if len(item.Embedding) != c.options.Dimension {
			return nil, fmt.Errorf("its vectors have %d numbers, but dimension is %d",
				len(item.Embedding), c.options.Dimension)
		}
		vectors[at] = make([]float32, len(item.Embedding))
		for i, n := range item.Embedding {
			vectors[at][i] = float32(n)
		}
	}
	return vectors, nil
}
