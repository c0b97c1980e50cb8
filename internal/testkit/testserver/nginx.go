package testserver

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// NginxConfig describes a file server or a reverse proxy, with an optional
// limit_req, which refuses with a bare 503.
type NginxConfig struct {
	// One of these is required: the absolute path of the folder to serve, or the http URL to forward to.
	Dir, Upstream string
	// Cache keeps Upstream's replies on disk, and lets one request fetch for all.
	Cache bool

	Rate    int  // requests a second; 0 means no limit
	Burst   int  // requests allowed over the rate; at least 1 with a Rate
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
		location / { %s }
	}
}
`
)

// StartNginx starts nginx in a temporary prefix of its own.
func StartNginx(tb testing.TB, c NginxConfig) *Nginx {
	tb.Helper()
	nginx, prefix := Find(tb, "nginx"), tb.TempDir()
	zones, location := c.directives()
	p := start(tb, nginxReady, func(port int) *exec.Cmd {
		conf := configFile(tb, nginxConf, zones, loopback(port), logPath, location)
		return exec.Command(nginx, "-p", prefix, "-c", conf, "-e", "stderr")
	})
	return &Nginx{URL: p.url(), PID: p.cmd.Process.Pid, process: p, tb: tb, accessLog: filepath.Join(prefix, "access.log")}
}

func (c NginxConfig) directives() (zones, location string) {
	location = "proxy_http_version 1.1; proxy_pass " + c.Upstream + ";"
	if c.Dir != "" {
		location = fmt.Sprintf("root %q;", filepath.ToSlash(c.Dir))
	}
	if c.Cache {
		zones = "proxy_cache_path cache levels=2 keys_zone=cache:32m inactive=1d use_temp_path=off;"
		location += "proxy_cache cache; proxy_cache_lock on; proxy_cache_lock_age 5m; proxy_cache_lock_timeout 5m; access_log off;"
	}
	if c.Rate > 0 {
		zones += fmt.Sprintf("limit_req_zone $binary_remote_addr zone=clients:1m rate=%dr/s;", c.Rate)
		location += fmt.Sprintf("limit_req zone=clients burst=%d", c.Burst)
		if c.NoDelay {
			location += " nodelay"
		}
		location += ";"
	}
	return zones, location
}

// Stop takes the server down before the test ends.
func (n *Nginx) Stop() { n.process.kill() }

// Log returns the requests that have ended, in that order.
func (n *Nginx) Log() (log []Access) {
	n.tb.Helper()
	// nginx logs after it replies. It has one thread, so by the time it answers
	// this, it has logged every reply that a client has read.
	send(n.tb, http.MethodGet, n.URL+logPath, nil, nil)
	for line := range strings.Lines(readFile(n.tb, n.accessLog)) {
		if !strings.HasSuffix(line, "\n") {
			break // still being written
		}
		var a Access
		_, err := fmt.Sscanf(line, "%d %s", &a.Status, &a.Path)
		check(n.tb, err)
		log = append(log, a)
	}
	return log
}
