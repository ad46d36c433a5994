package configs

import (
	"maps"
	"regexp"
	"slices"

	"lakefeed/connectors/auth"
)

// SASL is a login to the brokers.
type SASL struct {
	Mechanism string `yaml:"mechanism" required:"true" oneOf:"plain scram-sha-256 scram-sha-512 oauthbearer aws-msk-iam"`

	Username string `yaml:"username" required:"true" when:"mechanism plain scram-sha-256 scram-sha-512"`
	Password Secret `yaml:"password" required:"true" when:"mechanism plain scram-sha-256 scram-sha-512"`

	Token      Secret            `yaml:"token" when:"mechanism oauthbearer"`
	OAuth      *OAuthClient      `yaml:"oauth" when:"mechanism oauthbearer"`
	Extensions map[string]string `yaml:"extensions" when:"mechanism oauthbearer"`

	AWS AWSIdentity `yaml:"aws" when:"mechanism aws-msk-iam"`
}

// OAuthClient gets tokens for the brokers or a catalog, by the client credentials grant.
type OAuthClient struct {
	TokenURL     string   `yaml:"tokenUrl" required:"true"`
	ClientID     string   `yaml:"clientId" required:"true"`
	ClientSecret Secret   `yaml:"clientSecret" required:"true"`
	Scope        []string `yaml:"scope"`
	Audience     string   `yaml:"audience"`
	TLS          *TLS     `yaml:"tls"`
}

// Auth returns the login as the connectors take it. secret reads the current value of ClientSecret.
func (o *OAuthClient) Auth(secret auth.Secret) auth.OAuthClient {
	return auth.OAuthClient{
		TokenURL: o.TokenURL, ID: o.ClientID, Secret: secret, Scopes: o.Scope, Audience: o.Audience, TLS: o.TLS.Load,
	}
}

// AWSIdentity is who logs in to Amazon MSK.
type AWSIdentity struct {
	Region          string `yaml:"region"`
	AccessKeyID     Secret `yaml:"accessKeyId"`
	SecretAccessKey Secret `yaml:"secretAccessKey"`
	SessionToken    Secret `yaml:"sessionToken"`
	AssumeRole      *Role  `yaml:"assumeRole"`
}

// Auth returns the identity as the connectors take it.
func (a AWSIdentity) Auth() auth.AWS {
	identity := auth.AWS{Region: a.Region}
	if credentials := a.credentials(); credentials != (Credentials{}) {
		identity.Credentials = credentials.Auth()
	}
	return identity
}

func (a AWSIdentity) credentials() Credentials {
	return Credentials{
		AccessKeyID: a.AccessKeyID, SecretAccessKey: a.SecretAccessKey, SessionToken: a.SessionToken,
		AssumeRole: a.AssumeRole,
	}
}

// These are the characters that RFC 7628 allows. A control character would end the extension.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x20-\x7e]+$`)
)

func (c *Config) checkSASL(k *Kafka, path string) error {
	if k.SASL == nil {
		return nil
	}
	switch k.SASL.Mechanism {
	case "oauthbearer":
		return c.checkBearer(k.SASL, path)
	case "aws-msk-iam":
		if k.TLS == nil {
			return c.Errorf(path, "MSK takes this login only over TLS; set tls: true beside sasl")
		}
		credentials := k.SASL.AWS.credentials()
		if credentials != (Credentials{}) || c.mentionsAccessKey(path+".aws") {
			return c.checkCredentials(credentials, path+".aws")
		}
	}
	return nil
}

func (c *Config) checkBearer(s *SASL, path string) error {
	if (s.Token == "") == (s.OAuth == nil) {
		return c.Errorf(path,
			"give either token, as in {file: PATH}, or oauth with tokenUrl, clientId and clientSecret")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(s.Extensions[name]) {
			return c.Errorf(path+".extensions."+name,
				"an extension has a name of letters, other than auth, and a value of printable ASCII")
		}
	}
	if s.OAuth == nil {
		return nil
	}
	return c.checkURL(s.OAuth.TokenURL, path+".oauth.tokenUrl")
}
