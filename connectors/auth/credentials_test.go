package auth_test

import (
	"fmt"
	"strings"
	"testing"

	"lakefeed/connectors/auth"
)

func TestKeyIsNeverPrinted(t *testing.T) {
	key := auth.Key{ID: "id", Secret: "hush", Token: "hush"}
	if text := fmt.Sprintf("%v %+v %#v", key, auth.Credentials{Key: &key}, &key); strings.Contains(text, "hush") {
		t.Fatal(text)
	}
}
