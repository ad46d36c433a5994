package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/segmentio/kafka-go/sasl/scram"
)

// SASL is a way to log in. Make one with Password, Bearer or MSKIAM.
type SASL struct {
	mechanism string
	// advice says what to check after a refusal.
	advice string
	// begin is called for every login, so that each has the newest credentials.
	begin func(ctx context.Context, host string) (dialogue, error)
}

// dialogue is the client's side of one login.
type dialogue struct {
	opening []byte
	// reply answers the broker. Without it, the opening is all there is to say.
	reply func(ctx context.Context, challenge []byte) (done bool, response []byte, err error)
	// secret is cut out of whatever the broker says.
	secret string
}

// SecretSource returns a password or a token as it is now.
type SecretSource func(context.Context) (string, error)

// Password logs in with the mechanism plain, scram-sha-256 or scram-sha-512.
func Password(mechanism, username string, source SecretSource) *SASL {
	begin := func(ctx context.Context, _ string) (dialogue, error) {
		password, err := source(ctx)
		if err != nil {
			return dialogue{}, err
		}
		switch mechanism {
		case "plain":
			return dialogue{opening: []byte("\x00" + username + "\x00" + password), secret: password}, nil
		case "scram-sha-256":
			return beginSCRAM(ctx, scram.SHA256, username, password)
		case "scram-sha-512":
			return beginSCRAM(ctx, scram.SHA512, username, password)
		}
		return dialogue{}, fmt.Errorf("unknown SASL mechanism %q: use plain, scram-sha-256 or scram-sha-512", mechanism)
	}
	return &SASL{mechanism: strings.ToUpper(mechanism), advice: "check the user name and password", begin: begin}
}

func beginSCRAM(ctx context.Context, algorithm scram.Algorithm, username, password string) (dialogue, error) {
	mechanism, err := scram.Mechanism(algorithm, username, password)
	if err != nil {
		// The cause is left out because it quotes the password.
		return dialogue{}, errors.New("the SASL user name or password has a character that SCRAM does not allow")
	}
	state, opening, err := mechanism.Start(ctx)
	if err != nil {
		return dialogue{}, err
	}
	return dialogue{opening: opening, reply: state.Next}, nil
}

// Retried marks the failure of a source of credentials as one that may pass.
func Retried(err error) error {
	if err == nil {
		return nil
	}
	return passing{err}
}

// quoted makes a server's words safe for an error.
func quoted(text, secret string) string {
	if secret != "" {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return fmt.Sprintf("%.300q", text)
}
