package client

import (
	"testing"

	"github.com/kernflow/kernflow/internal/base/setting"
)

func TestAnAddressIsShownWithoutItsSecrets(t *testing.T) {
	for servers, want := range map[string]string{
		"bus": "bus",
		"nats://ann:secret@a:4222, tls://ann:secret@b": "a:4222,b",
		// A secret with a comma or a slash makes the address unreadable.
		"nats://ann:sec,ret@a": "",
		"nats://sec/ret@a":     "",
	} {
		if got, err := hostsOf(servers); got != want || (want == "") != setting.IsInvalid(err) {
			t.Errorf("%s gives %q, %v", servers, got, err)
		}
	}
}
