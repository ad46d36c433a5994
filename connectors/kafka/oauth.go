package kafka

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var bearerToken = regexp.MustCompile(`^[\x21-\x7e]+$`)

// Bearer logs in with the mechanism OAUTHBEARER (RFC 7628).
func Bearer(source SecretSource, extensions map[string]string) *SASL {
	start := func(ctx context.Context, _ string) (conversation, error) {
		token, err := source(ctx)
		if err != nil {
			return conversation{}, err
		}
		if !bearerToken.MatchString(token) {
			return conversation{}, errors.New("the OAuth token has a space or a character outside ASCII: " +
				"give the bare token")
		}
		return conversation{initial: bearerMessage(token, extensions), next: readBearerVerdict, secret: token}, nil
	}
	return &SASL{
		mechanism: "OAUTHBEARER",
		advice:    "check the token's expiry, issuer, audience and scope, and the extensions",
		start:     start,
	}
}

func bearerMessage(token string, extensions map[string]string) []byte {
	const separator = "\x01"
	fields := []string{"n,,", "auth=Bearer " + token}
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		fields = append(fields, name+"="+extensions[name])
	}
	return []byte(strings.Join(fields, separator) + separator + separator)
}

// readBearerVerdict reads the broker's challenge, which is empty for success and else holds the reason.
func readBearerVerdict(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	if len(challenge) > 0 {
		return false, nil, errors.New(string(challenge))
	}
	return true, nil, nil
}
