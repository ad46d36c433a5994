package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/segmentio/kafka-go/sasl/scram"

	"lakefeed/connectors/auth"
	"lakefeed/internal/retry"
)

// tokenTimeout bounds the wait for the first login's token or key.
const tokenTimeout = auth.TokenTimeout

// SASL is a way to log in. Make one with Password, Bearer or MSKIAM.
type SASL struct {
	mechanism string
	// advice says what to check when the broker rejects the login.
	advice string
	// start is called for every login, so that each has the newest credentials.
	start func(ctx context.Context, host string) (conversation, error)
}

// conversation is the client's side of one login.
type conversation struct {
	// initial is the client's first message.
	initial []byte
	// next answers the broker's challenge. It is nil for a mechanism of one message.
	next func(ctx context.Context, challenge []byte) (done bool, response []byte, err error)
	// secret is removed from whatever the broker says.
	secret string
}

// SecretSource returns the current password or token. It marks a temporary failure with retry.Transient.
type SecretSource func(context.Context) (string, error)

// begin gets the credentials for one login to host.
func (s *SASL) begin(ctx context.Context, host string) (conversation, error) {
	talk, err := s.start(ctx, host)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return conversation{}, unavailable("the token server did not answer in time")
	case retry.IsTransient(err):
		return conversation{}, unavailableError{err}
	}
	return talk, err
}

// Password logs in with the mechanism plain, scram-sha-256 or scram-sha-512.
func Password(mechanism, username string, source SecretSource) *SASL {
	start := func(ctx context.Context, _ string) (conversation, error) {
		password, err := source(ctx)
		if err != nil {
			return conversation{}, err
		}
		switch mechanism {
		case "plain":
			return conversation{initial: []byte("\x00" + username + "\x00" + password), secret: password}, nil
		case "scram-sha-256":
			return startSCRAM(ctx, scram.SHA256, username, password)
		case "scram-sha-512":
			return startSCRAM(ctx, scram.SHA512, username, password)
		}
		return conversation{}, fmt.Errorf("unknown SASL mechanism %q: use plain, scram-sha-256 or scram-sha-512",
			mechanism)
	}
	return &SASL{mechanism: strings.ToUpper(mechanism), advice: "check the user name and password", start: start}
}

func startSCRAM(ctx context.Context, algorithm scram.Algorithm, username, password string) (conversation, error) {
	mechanism, err := scram.Mechanism(algorithm, username, password)
	if err != nil {
		// The cause is left out because it quotes the password.
		return conversation{}, errors.New("the SASL user name or password has a character that SCRAM does not allow")
	}
	state, initial, err := mechanism.Start(ctx)
	if err != nil {
		return conversation{}, err
	}
	return conversation{initial: initial, next: state.Next}, nil
}

// mechanismNames lists mechanisms as the configuration spells them.
func mechanismNames(mechanisms ...string) string {
	return strings.ReplaceAll(strings.ToLower(strings.Join(mechanisms, ", ")), "_", "-")
}
