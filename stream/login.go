package stream

import (
	"context"
	"strings"

	"lakefeed/configs"
	"lakefeed/connectors/auth"
	"lakefeed/connectors/kafka"
)

// kafkaLogin prepares the login that the configuration has at path.
func kafkaLogin(config *configs.Config, path string, wanted *configs.SASL, at blame) (*kafka.SASL, error) {
	current := func(key string, loaded configs.Secret) kafka.SecretSource {
		read := config.Current(path+"."+key, loaded)
		return func(context.Context) (string, error) {
			// The file was good at start, so it may be in the middle of its replacement.
			secret, err := read()
			return string(secret), kafka.Retried(err)
		}
	}
	switch {
	case wanted == nil:
		return nil, nil
	case wanted.Mechanism == "aws-msk-iam":
		return kafka.MSKIAM(awsIdentity(wanted.AWS)), nil
	case wanted.Mechanism != "oauthbearer":
		return kafka.Password(wanted.Mechanism, wanted.Username, current("password", wanted.Password)), nil
	case wanted.OAuth == nil:
		return kafka.Bearer(current("token", wanted.Token), wanted.Extensions), nil
	}
	grant := wanted.OAuth
	if _, err := grant.TLS.Load(); err != nil {
		return nil, at("oauth.tls", err)
	}
	client := &kafka.OAuthClient{
		TokenURL: grant.TokenURL, ID: grant.ClientID, Secret: current("oauth.clientSecret", grant.ClientSecret),
		Scopes: grant.Scope, Audience: grant.Audience, TLS: grant.TLS.Load,
	}
	return kafka.Bearer(client.Token, wanted.Extensions), nil
}

func awsIdentity(wanted configs.AWSIdentity) kafka.AWSIdentity {
	who := kafka.AWSIdentity{Region: wanted.Region, AssumeRole: (*auth.Role)(wanted.AssumeRole)}
	if bare := func(s configs.Secret) string { return strings.TrimSpace(string(s)) }; wanted.AccessKeyID != "" {
		who.Key = &auth.Key{ID: bare(wanted.AccessKeyID), Secret: bare(wanted.SecretAccessKey), Token: bare(wanted.SessionToken)}
	}
	return who
}
