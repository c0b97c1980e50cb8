package callflags_test

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/internal/store"
)

// A test inside package callflags would have it compiled twice, which takes seconds with go-redis.

func TestNoNodesNameIsPinnedForTheOthers(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"rediss+sentinel://localhost:1/main", "rediss+cluster://localhost:1"} {
		asked := make(chan string, 1)
		node := httptest.NewUnstartedServer(nil)
		node.Config.ErrorLog = log.New(io.Discard, "", 0)
		node.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			select {
			case asked <- hello.ServerName:
			default:
			}
			return nil, nil
		}}
		node.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateActive {
				t.Errorf("%s spoke to a node whose certificate it cannot verify", first)
			}
		}
		node.StartTLS()
		defer node.Close()
		for tries := 0; len(asked) == 0; tries++ { // the client picks a node at random
			if notices := throttleOnce(t, first+"?addr="+node.Listener.Addr().String()); tries == 100 {
				t.Fatalf("%s never led to its second node: %s", first, notices)
			}
		}
		if name := <-asked; name != "" { // an address is sent as no name
			t.Errorf("%s asked 127.0.0.1 for the certificate of %s", first, name)
		}
	}
}

func TestWhichStoreIsUsed(t *testing.T) {
	const own, url = "home", "redis://127.0.0.1:1"
	for _, c := range []struct {
		variable, flag string // "unset" for none
		local          bool
		want           string // a folder, "none" or "redis"
	}{
		{"unset", "unset", false, own},
		{"", "unset", false, "none"},
		{url, "unset", false, "redis"},
		{url, "unset", true, own},
		{"limits", "unset", true, "limits"},
		{url, " ", false, "none"},
		{"", url, true, "redis"},
		{url, "./redis:limits", false, "redis:limits"},
	} {
		dir := t.TempDir()
		t.Chdir(dir)
		for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
			t.Setenv(name, filepath.Join(dir, own))
		}
		t.Setenv("BIDE_STORE", c.variable)
		if c.variable == "unset" {
			os.Unsetenv("BIDE_STORE")
		}
		set := pflag.NewFlagSet("test", pflag.ContinueOnError)
		f := callflags.AddStore(set)
		if c.local {
			f.KeepLocal()
		}
		if c.flag != "unset" {
			_ = set.Set("store", c.flag)
		}

		got := "none"
		if s, err := f.OpenStore(); err == nil {
			got = "redis"
			_, _ = s.Sync(t.Context(), &store.Request{Puts: []store.Fact{{Name: "a", Data: []byte("1"), Keep: time.Minute}}})
			s.Close()
		}
		if made, _ := os.ReadDir(dir); len(made) > 0 {
			got = made[0].Name()
		}
		if got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
