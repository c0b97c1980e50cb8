package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// NginxConfig describes a file server or a reverse proxy, with an optional
// limit_req, which refuses with a bare 503.
type NginxConfig struct {
	// One of these is required: the folder to serve, or the http URL to forward to.
	Dir, Upstream string
	// Cache keeps Upstream's replies on disk, and lets one request fetch for all.
	Cache bool

	Rate    int  // requests a second; 0 means no limit
	Burst   int  // requests allowed over the rate
	NoDelay bool // serve a burst at once, and not at the rate
}

// Nginx is an nginx file server, with its default ETag and Range handling.
// It is safe for concurrent use.
type Nginx struct {
	URL string // such as http://127.0.0.1:12345

	PID int

	process   *process
	tb        testing.TB
	accessLog string
}

// An Access is one line of an [Nginx]'s access log.
type Access struct {
	Status int
	Path   string // with its query
}

// With no master there is one process to stop, and it keeps its user, so root
// can serve a private temporary folder. It prints its limit of open files
// after it has bound the port.
const (
	nginxReady = "getrlimit(RLIMIT_NOFILE)"
	nginxConf  = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events { worker_connections 4096; }
http {
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	log_format brief '$status $request_uri';
	access_log access.log brief;
	types { text/html html; }
	keepalive_requests 1000000;
	default_type application/octet-stream;
	sendfile on;
	%s
	server {
		listen %s backlog=4096;
		location = %s { access_log off; return 200; }
		location / { %s %s }
	}
}
`
)

// StartNginx starts nginx in a temporary prefix of its own.
func StartNginx(tb testing.TB, c NginxConfig) *Nginx {
	tb.Helper()
	if (c.Dir == "") == (c.Upstream == "") || c.Rate < 0 || c.Burst < 0 || c.Rate == 0 && (c.Burst > 0 || c.NoDelay) {
		tb.Fatalf("NginxConfig needs a Dir or an Upstream, and a positive Rate for any limit, got %+v", c)
	}
	nginx := Find(tb, "nginx")
	zones, limit := c.limitDirectives()
	content := "proxy_http_version 1.1; proxy_pass " + c.Upstream + ";"
	if c.Dir != "" {
		content = fmt.Sprintf("root %q;", filepath.ToSlash(absolute(tb, c.Dir)))
	}
	if c.Cache {
		zones += "proxy_cache_path cache levels=2 keys_zone=cache:32m inactive=1d use_temp_path=off;"
		content += "proxy_cache cache; proxy_cache_lock on; proxy_cache_lock_age 5m; proxy_cache_lock_timeout 5m; access_log off;"
	}
	prefix := tb.TempDir()
	p, port := launchOnFreePort(tb, func(port int) *exec.Cmd {
		conf := filepath.Join(prefix, "nginx.conf")
		if err := os.WriteFile(conf, fmt.Appendf(nil, nginxConf, zones, loopback(port), controlPath, content, limit), 0o600); err != nil {
			tb.Fatal(err)
		}
		return exec.Command(nginx, "-p", prefix, "-c", conf, "-e", "stderr")
	}, nginxReady)
	return &Nginx{URL: "http://" + loopback(port), PID: p.cmd.Process.Pid, process: p, tb: tb, accessLog: filepath.Join(prefix, "access.log")}
}

// Stop takes the server down before the test ends.
func (n *Nginx) Stop() { n.process.kill() }

func (c NginxConfig) limitDirectives() (zone, limit string) {
	if c.Rate == 0 {
		return "", ""
	}
	limit = "limit_req zone=clients"
	if c.Burst > 0 {
		limit += fmt.Sprintf(" burst=%d", c.Burst)
	}
	if c.NoDelay {
		limit += " nodelay"
	}
	return fmt.Sprintf("limit_req_zone $binary_remote_addr zone=clients:1m rate=%dr/s;", c.Rate), limit + ";"
}

// Log returns the requests that have ended, in that order.
func (n *Nginx) Log() []Access {
	n.tb.Helper()
	// nginx logs after it replies. It has one thread, so by the time it answers
	// this, it has logged every reply that a client has read.
	control(n.tb, n.URL)
	data, err := os.ReadFile(n.accessLog)
	if err != nil {
		n.tb.Fatal(err)
	}
	var log []Access
	for line := range strings.Lines(string(data)) {
		if !strings.HasSuffix(line, "\n") {
			break // still being written
		}
		var a Access
		if _, err := fmt.Sscanf(line, "%d %s", &a.Status, &a.Path); err != nil {
			n.tb.Fatalf("access log line %q: %v", line, err)
		}
		log = append(log, a)
	}
	return log
}
