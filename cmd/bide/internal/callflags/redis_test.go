package callflags

import (
	"crypto/tls"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
)

// With no ServerName, crypto/tls checks each certificate against the address that it dialled.
func TestNoNodesNameIsPinnedForTheOthers(t *testing.T) {
	for _, url := range []string{"rediss+sentinel://127.0.0.1:1/main", "rediss+cluster://127.0.0.1:1"} {
		client, err := newRedisClient(url)
		if err != nil {
			t.Fatal(err)
		}
		var config *tls.Config
		switch client := client.(type) {
		case *redis.Client:
			config = client.Options().TLSConfig
		case *redis.ClusterClient:
			config = client.Options().TLSConfig
		}
		if config == nil || config.ServerName != "" || config.InsecureSkipVerify {
			t.Errorf("%s has %+v", url, config)
		}
		client.Close()
	}
}

func TestWhichStoreIsUsed(t *testing.T) {
	const own, url = "its own folder", "redis://127.0.0.1:1"
	for _, c := range []struct {
		variable, flag string // "unset" for none
		local          bool
		want           string
	}{
		{"unset", "unset", false, own},
		{"", "unset", false, "none"},
		{url, "unset", false, "redis"},
		{url, "unset", true, own},
		{"limits", "unset", true, "folder"},
		{url, " ", false, "none"},
		{"", url, true, "redis"},
		{url, "./redis:limits", false, "folder"},
	} {
		t.Setenv(storeVariable, c.variable)
		if c.variable == "unset" {
			os.Unsetenv(storeVariable)
		}
		f := AddStore(pflag.NewFlagSet("test", pflag.ContinueOnError))
		f.local = c.local
		if c.flag != "unset" {
			_ = f.set.Set("store", c.flag)
		}
		got := "redis"
		switch name := f.storeName(); {
		case name == storeName{}:
			got = own
		case name.isNone():
			got = "none"
		case name.isFolder():
			got = "folder"
		}
		if got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
