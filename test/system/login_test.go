//go:build realsystem && linux

package system

import (
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// replaceFile writes a file as a secret manager does, so that no reader sees half of it.
func replaceFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	check(t, os.WriteFile(path+".new", content, 0o600))
	check(t, os.Rename(path+".new", path))
	return path
}

func secretInFile(t *testing.T, secret string) rig.Section {
	return rig.Section{"file": replaceFile(t, filepath.Join(t.TempDir(), "secret"), []byte(secret+"\n"))}
}

func clientCertificate(t *testing.T, dir string, from *rig.Authority, life time.Duration) rig.Section {
	certificate, key := from.Issue(life)
	return rig.Section{"brokers": []string{env.Kafka.MutualTLS},
		"tls": rig.Section{
			"caFile":   env.Kafka.CAFile,
			"certFile": replaceFile(t, filepath.Join(dir, "tls.crt"), certificate),
			"keyFile":  replaceFile(t, filepath.Join(dir, "tls.key"), key),
		}}
}

func expiringLogin(login rig.Section) rig.Section {
	return rig.Section{
		"brokers": []string{env.Kafka.Expiring}, "tls": rig.Section{"caFile": env.Kafka.CAFile}, "sasl": login,
	}
}

func bearerLogin(key string, value any) rig.Section {
	return expiringLogin(rig.Section{"mechanism": "oauthbearer", key: value})
}

func oauthLogin(t *testing.T, secret string, life time.Duration) rig.Section {
	server := httptest.NewServer(env.Kafka.Issuer.Endpoint(life))
	t.Cleanup(server.Close)
	return bearerLogin("oauth", rig.Section{
		"tokenUrl": server.URL, "clientId": rig.KafkaUser, "clientSecret": secretInFile(t, secret),
	})
}

func groupMember(m *mirror) string {
	m.t.Helper()
	groups, err := env.Kafka.Admin.DescribeGroups(context.Background(), "lakefeed-"+m.Name)
	check(m.t, err)
	members := groups["lakefeed-"+m.Name].Members
	if len(members) != 1 {
		m.t.Fatalf("want one member, got %v", members)
	}
	return members[0].MemberID
}

// The daemons start with credentials that run out, on a listener that ends each session after two seconds.
func TestDaemonOutlivesItsCredentials(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	const life = 20 * time.Second
	expiry := time.Now().Add(life + time.Second)
	certificates := t.TempDir()
	token := secretInFile(t, env.Kafka.Issuer.Token(life))
	mirrors := map[string]*mirror{}
	daemons := map[string]*rig.Process{}
	members := map[string]string{}
	for name, login := range map[string]rig.Section{
		"certificate":        clientCertificate(t, certificates, env.Kafka.ClientCA, life),
		"token file":         bearerLogin("token", token),
		"client credentials": oauthLogin(t, rig.KafkaPassword, life),
		"password file": expiringLogin(rig.Section{
			"mechanism": "scram-sha-256", "username": rig.KafkaUser, "password": secretInFile(t, rig.KafkaPassword),
		}),
	} {
		m := newMirror(t, setup{})
		m.Kafka["sessionTimeout"] = "10s"
		maps.Copy(m.Kafka, login)
		m.generate(100)
		mirrors[name] = m
		daemons[name] = m.start()
	}
	for name, m := range mirrors {
		m.awaitCommitted(daemons[name])
		members[name] = groupMember(m)
	}
	clientCertificate(t, certificates, env.Kafka.ClientCA, time.Hour)
	replaceFile(t, token["file"].(string), []byte(env.Kafka.Issuer.Token(time.Hour)))
	time.Sleep(max(time.Until(expiry), 0) + 2*rig.SessionLife)

	for name, m := range mirrors {
		member := groupMember(m)
		if member != members[name] || countProblems(daemons[name].Log()) > 0 ||
			strings.Count(daemons[name].Log(), `"msg":"reading"`) > 1 {
			t.Errorf("%s: want one undisturbed membership, but %s", name, daemons[name])
		}
		// Rejoining the group takes new connections.
		added, err := env.Kafka.Admin.CreatePartitions(context.Background(), 1, m.topic.Name)
		check(t, err)
		check(t, added.Error())
	}
	for name, m := range mirrors {
		check(t, rig.Eventually(waitLimit, func() error {
			groups, err := env.Kafka.Admin.DescribeGroups(context.Background(), "lakefeed-"+m.Name)
			if assigned := groups.AssignedPartitions()[m.topic.Name]; err == nil && len(assigned) != 2 {
				err = fmt.Errorf("%s: the group has the partitions %v", name, assigned)
			}
			return err
		}, daemons[name]))
		m.generate(100)
		m.awaitCommitted(daemons[name])
		m.terminate(daemons[name])
		m.expectModel(env.PyIceberg)
	}
}

func TestRefusedLoginsSayWhatToCheck(t *testing.T) {
	t.Parallel()
	const wrongSecret = "not-the-secret"
	k := env.Kafka
	for name, c := range map[string]struct {
		kafka   rig.Section
		message string
	}{
		"no certificate": {
			rig.Section{"brokers": []string{k.MutualTLS}, "tls": rig.Section{"caFile": k.CAFile}}, "client certificate",
		},
		"foreign certificate": {clientCertificate(t, t.TempDir(), rig.NewAuthority(), time.Hour), "client certificate"},
		"expired certificate": {clientCertificate(t, t.TempDir(), k.ClientCA, -time.Minute), "client certificate"},
		"forged token":        {bearerLogin("token", rig.NewIssuer().Token(time.Hour)), "invalid_token"},
		"expired token":       {bearerLogin("token", k.Issuer.Token(-time.Minute)), "token's expiry"},
		"wrong client secret": {oauthLogin(t, wrongSecret, time.Hour), "invalid_client.*clientSecret"},
		"wrong mechanism":     {expiringLogin(sasl("plain", wrongSecret)), "choose among.*oauthbearer"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{})
			maps.Copy(m.Kafka, c.kafka)
			daemon := m.start()
			m.expectFailure(daemon, c.message)
			// Every JWT starts with eyJ.
			log := daemon.Log()
			if countProblems(log) != 1 || strings.Contains(log, wrongSecret) || strings.Contains(log, "eyJ") {
				t.Errorf("want one message without secrets, but %s", daemon)
			}
		})
	}
}
