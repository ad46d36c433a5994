package configs_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"lakefeed/configs"
)

func TestStoreErrors(t *testing.T) {
	t.Setenv("EMPTY", "")
	for _, c := range [][3]string{
		{"oss", "pathStyle: true", "store.pathStyle: it is only for s3"},
		{"s3", "cname: true", "store.cname: it is only for oss and cos"},
		{"cos", "cname: true", "set endpoint"},
		{"oss", "credentials: {}", "accessKeyId is missing"},
		{"oss", "credentials: {accessKeyId: a}", "secretAccessKey is missing"},
		{"oss", "credentials: {sessionToken: hunter2, assumeRole: {arn: r}}", "accessKeyId is missing"},
		{
			"s3", `credentials: {accessKeyId: "${EMPTY:-}", secretAccessKey: "${EMPTY:-}", assumeRole: {arn: r}}`,
			"accessKeyId is missing or empty",
		},
		{"cos", "credentials: {accessKeyId: a, secretAccessKey: hunter2, instanceRole: true}", "not both"},
		{"cos", "credentials: {assumeRole: {arn: r}, metadataEndpoint: 'http://m'}", "needs instanceRole"},
		{"cos", "credentials: {instanceRole: true, metadataEndpoint: m}", "metadataEndpoint: expected an address"},
		{"s3", "credentials: {assumeRole: {externalId: e}}", "arn is missing"},
		{"s3", "credentials: {assumeRole: {arn: r, duration: 5m}}", "assumeRole.duration: use from 15m to 12h"},
		{
			"oss", "credentials: {assumeRole: {arn: r, endpoint: 'u:hunter2@sts'}}",
			"assumeRole.endpoint: expected an address",
		},
	} {
		text := strings.Replace(clean, "./lake", c[0]+"://b/p\n      store: {"+c[1]+"}", 1)
		_, err := configs.Parse("f.yaml", []byte(text))
		e, ok := errors.AsType[*configs.Error](err)
		if !ok || e.Line != 9 || !strings.Contains(e.Error(), c[2]) || strings.Contains(e.Error(), "hunter2") {
			t.Errorf("with %s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestStoresPageExample(t *testing.T) {
	t.Setenv("COS_ID", "id")
	t.Setenv("COS_KEY", "key")
	page, err := os.ReadFile("../docs/stores.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	config := parse(t, example)
	partner := config.Datasources["partner"]
	if role := partner.Credentials.AssumeRole; partner.Address() != "cos://exports-1250000000/daily" ||
		role.ExternalID != "lakefeed-prod" ||
		role.Duration != time.Hour || !config.Pipelines[0].Lake.Store.Credentials.InstanceRole {
		t.Fatalf("got %+v with the role %+v", config, role)
	}
}
