package recipe

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/forward"
)

// fitGo puts the registry in the place of one entry of GOPROXY, and keeps the others. Where the
// go command cannot use the forward proxy, it is given a port, and we log in for it.
func (t *Tool) fitGo(forwarded bool) error {
	output, err := exec.Command("go", "env", "GOPROXY", "GOAUTH").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	list, auth, _ := strings.Cut(strings.ReplaceAll(string(output), "\r", ""), "\n")

	chosen := t.Registry
	t.after = "," + list
	if servers := serversIn(list); len(servers) > 0 {
		i := slices.IndexFunc(servers, func(s server) bool { return chosen != nil && *s.URL() == *chosen.URL() })
		s := servers[max(i, 0)]
		t.before, t.after = list[:s.start], list[s.end:]
		if chosen == nil {
			chosen, s.Name = s.Upstream, t.Name
		}
	}
	if !forwarded || chosen == nil || forward.ServesGo(chosen.URL()) {
		return nil
	}
	t.Registry, t.ByPort = chosen, true
	if chosen.URL().Scheme == "https" && !chosen.HasCredential() { // go sends no credential without TLS
		chosen.Login, err = proxy.NewLogin(goAuth(auth, chosen.URL()))
	}
	return err
}

// A server is an entry of GOPROXY that is one.
type server struct {
	*proxy.Upstream
	start, end int
}

func serversIn(list string) (servers []server) {
	for _, at := range regexp.MustCompile(`[^,|\s]+`).FindAllStringIndex(list, -1) {
		raw := list[at[0]:at[1]]
		if !strings.Contains(raw, "://") && strings.ContainsAny(raw, ".:/") {
			raw = "https://" + raw // as the go command reads it
		}
		if u, err := proxy.ParseUpstream(raw); err == nil {
			servers = append(servers, server{u, at[0], at[1]})
		}
	}
	return servers
}
