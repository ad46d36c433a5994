package kafka

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	franzaws "github.com/twmb/franz-go/pkg/sasl/aws"

	"lakefeed/connectors/auth"
	"lakefeed/connectors/kafka/kafkatest"
	"lakefeed/internal/retry"
)

func startGuardedBroker(
	t *testing.T, mechanism string, life time.Duration, judge func(message []byte) error,
) *kafkatest.Broker {
	broker := kafkatest.Start(t)
	broker.JudgeLogins(mechanism, life, judge)
	return broker
}

func TestSessionIsRenewedOnItsConnection(t *testing.T) {
	t.Parallel()
	var token, seen atomic.Value
	token.Store("first")
	broker := startGuardedBroker(t, "OAUTHBEARER", time.Second, func(message []byte) error {
		seen.Store(string(message))
		if strings.Contains(string(message), "revoked") {
			return fmt.Errorf("no entry for %s", message)
		}
		return nil
	})
	source := func(context.Context) (string, error) { return token.Load().(string), nil }
	client := &Client{
		sasl: Bearer(source, map[string]string{"pool": "p", "cluster": "c"}),
		log:  dial(t, Config{Brokers: broker.Addrs()}).log,
	}
	conn, err := client.connect(t.Context(), "tcp", broker.Addrs()[0])
	check(t, err)
	defer conn.Close()
	request := func() error {
		_, err := callOn[*kmsg.ApiVersionsResponse](conn, kmsg.NewPtrApiVersionsRequest())
		return err
	}
	check(t, request())
	token.Store("second")
	time.Sleep(minSession)
	check(t, request())
	if seen.Load() != "n,,\x01auth=Bearer second\x01cluster=c\x01pool=p\x01\x01" {
		t.Fatalf("the last login was %q", seen.Load())
	}

	token.Store("revoked")
	time.Sleep(minSession)
	if err := request(); !hungUp(err) {
		t.Fatalf("got %v, want a hang-up, after which a new connection decides", err)
	}
	_, err = Dial(t.Context(), Config{Brokers: broker.Addrs(), SASL: client.sasl})
	wantFatal(t, err, "check the token")
	if strings.Contains(err.Error(), "revoked") {
		t.Errorf("the token shows in %q", err)
	}
}

func TestOutageOfTheTokenServerIsUnavailable(t *testing.T) {
	for _, failure := range []error{retry.Transient(errors.New("down")), context.DeadlineExceeded} {
		source := func(context.Context) (string, error) { return "", failure }
		_, err := Dial(t.Context(), Config{Brokers: []string{"127.0.0.1:1"}, SASL: Bearer(source, nil)})
		if !errors.Is(err, ErrUnavailable) || !retry.IsTransient(err) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after %v: got %v, want ErrUnavailable", failure, err)
		}
	}
}

// checkMSKSignature follows the README of aws-msk-iam-auth, without the SDK that signs.
func checkMSKSignature(message []byte, host, region string, keys ...auth.Key) error {
	var got map[string]string
	if err := json.Unmarshal(message, &got); err != nil {
		return err
	}
	signedAt, err := time.Parse("20060102T150405Z", got["x-amz-date"])
	if err != nil || time.Since(signedAt).Abs() > 15*time.Minute || got["version"] != "2020_10_22" ||
		got["host"] != host ||
		got["action"] != "kafka-cluster:Connect" || got["user-agent"] == "" {
		return errors.New("malformed payload")
	}
	query := url.Values{}
	for _, name := range []string{
		"Action", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-Security-Token",
		"X-Amz-SignedHeaders",
	} {
		if value, given := got[strings.ToLower(name)]; given {
			query.Set(name, value)
		}
	}
	canonical := fmt.Appendf(nil, "GET\n/\n%s\nhost:%s\n\nhost\n%x",
		strings.ReplaceAll(query.Encode(), "+", "%20"), host, sha256.Sum256(nil))
	scope := signedAt.Format("20060102") + "/" + region + "/kafka-cluster/aws4_request"
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", got["x-amz-date"], scope, sha256.Sum256(canonical))
	for _, key := range keys {
		signature := []byte("AWS4" + key.Secret)
		for _, part := range append(strings.Split(scope, "/"), toSign) {
			mac := hmac.New(sha256.New, signature)
			mac.Write([]byte(part))
			signature = mac.Sum(nil)
		}
		if got["x-amz-credential"] == key.ID+"/"+scope && got["x-amz-security-token"] == key.Token &&
			got["x-amz-signature"] == fmt.Sprintf("%x", signature) {
			return nil
		}
	}
	return errors.New("access denied")
}

func withKey(region string, key auth.Key) auth.AWS {
	return auth.AWS{Region: region, Credentials: auth.Credentials{Key: &key}}
}

func TestMSKIAM(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_PROFILE":                 "",
		"AWS_REGION":                  "",
		"AWS_DEFAULT_REGION":          "",
		"AWS_ACCESS_KEY_ID":           "ENV",
		"AWS_SECRET_ACCESS_KEY":       "env",
		"AWS_SESSION_TOKEN":           "",
	} {
		t.Setenv(name, value)
	}
	const region = "eu-west-1"
	user, role := auth.Key{ID: "USER", Secret: "s/+", Token: "a+b/c= d"}, auth.Key{ID: "ROLE", Secret: "r", Token: "t"}

	// The stand-in must agree with another client, and the region come from a real broker's name.
	for _, host := range []string{
		"b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com",
		"boot-abc.c1.kafka-serverless.eu-west-1.amazonaws.com",
	} {
		franzLogin := franzaws.Auth{AccessKey: user.ID, SecretKey: user.Secret, SessionToken: user.Token}
		_, theirs, err := franzLogin.AsManagedStreamingIAMMechanism().Authenticate(t.Context(), host+":9098")
		check(t, errors.Join(err, checkMSKSignature(theirs, host, region, user)))
		ours, err := MSKIAM(withKey("", user)).begin(t.Context(), host)
		check(t, errors.Join(err, checkMSKSignature(ours.initial, host, region, user)))
	}

	var assumed atomic.Int32
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		assumed.Add(1)
		// A key this near its end is renewed for every login.
		expires := time.Now().Add(time.Minute).UTC().Format(time.RFC3339)
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials>
			<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>r</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, expires)
	}))
	defer sts.Close()
	msk := func(allowed auth.Key) *kafkatest.Broker {
		return startGuardedBroker(t, "AWS_MSK_IAM", 0, func(message []byte) error {
			return checkMSKSignature(message, "127.0.0.1", region, allowed)
		})
	}
	assuming := withKey(region, user)
	assuming.Credentials.AssumeRole = &auth.Role{ARN: "arn:aws:iam::111111111111:role/reader", Endpoint: sts.URL}
	for allowed, who := range map[auth.Key]auth.AWS{
		user:                       withKey(region, user),
		{ID: "ENV", Secret: "env"}: {Region: region},
		role:                       assuming,
	} {
		broker := msk(allowed)
		broker.CreateTopic(orders.Topic, 1)
		group := join(t, dial(t, Config{Brokers: broker.Addrs(), SASL: MSKIAM(who)}), orders.Topic)
		nextAssignment(t, group, 1)
		group.Close()
	}
	if assumed.Load() < 2 {
		t.Errorf("the role's key was not renewed")
	}
	for want, who := range map[string]auth.AWS{
		"access denied":         withKey(region, auth.Key{ID: user.ID, Secret: "wrong", Token: user.Token}),
		"kafka-cluster:Connect": withKey("us-east-1", user),
		"set sasl.aws.region":   withKey("", user),
	} {
		_, err := Dial(t.Context(), Config{Brokers: msk(user).Addrs(), SASL: MSKIAM(who)})
		wantFatal(t, err, want)
	}
}
