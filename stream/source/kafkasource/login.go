package kafkasource

import (
	"context"

	"lakefeed/configs"
	"lakefeed/connectors/kafka"
)

// prepareLogin turns the sasl block, which the configuration has at path, into a Kafka login. It returns nil if there
// is no such block. A secret that comes from a file is read again whenever it is needed, so it can be rotated.
func prepareLogin(config *configs.Config, path string, wanted *configs.SASL) (*kafka.SASL, error) {
	secretAt := func(key string, loaded configs.Secret) kafka.SecretSource {
		read := config.SecretReader(path+"."+key, loaded)
		return func(context.Context) (string, error) { return read() }
	}
	switch {
	case wanted == nil:
		return nil, nil
	case wanted.Mechanism == "aws-msk-iam":
		return kafka.MSKIAM(wanted.AWS.Auth()), nil
	case wanted.Mechanism != "oauthbearer":
		return kafka.Password(wanted.Mechanism, wanted.Username, secretAt("password", wanted.Password)), nil
	case wanted.OAuth == nil:
		return kafka.Bearer(secretAt("token", wanted.Token), wanted.Extensions), nil
	}
	if _, err := wanted.OAuth.TLS.Load(); err != nil {
		return nil, config.Errorf(path+".oauth.tls", "%v", err)
	}
	client := wanted.OAuth.Auth(config.SecretReader(path+".oauth.clientSecret", wanted.OAuth.ClientSecret))
	return kafka.Bearer(client.Tokens().Get, wanted.Extensions), nil
}
