package fetch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/internal/wire"
)

// A token is a piece of the format of -w. One of its fields is set.
type token struct{ text, variable, header string }

var (
	tokens  = lazy.Regexp(`(?s)%\{([^}]+)\}|%header\{([^}]+)\}|%%|\\.|.`)
	escapes = map[string]string{"%%": "%", `\n`: "\n", `\r`: "\r", `\t`: "\t"}
	// directives are the names in %{} that are no plain values.
	directives = []string{"json", "header_json", "stdout", "stderr", "onerror"}
)

func (b *batch) planTemplate() (err error) {
	format := b.flags.writeOut
	if format == "" {
		return nil
	}
	if name, ok := strings.CutPrefix(format, "@"); ok {
		format, err = b.readText(name)
		format = strings.NewReplacer("\r", "", "\n", "").Replace(format) // as curl does
	}
	blank := job{batch: b, url: new(url.URL)}
	known := append(slices.Sorted(maps.Keys(blank.variables())), directives...)
	for _, m := range tokens().FindAllStringSubmatch(format, -1) {
		t := token{variable: strings.ToLower(m[1]), header: m[2]}
		switch {
		case t == token{}:
			t.text = cmp.Or(escapes[m[0]], m[0])
		case t.variable != "" && !slices.Contains(known, t.variable):
			return exit.Usagef("-w has no %s; it has %s", m[0], strings.Join(known, ", "))
		case t.variable == "redirect_url" && !b.flags.location:
			b.flags.noLocation = true // such a line means curl's default, which is not to go there
		}
		b.template = append(b.template, t)
	}
	return err
}

// writeOut prints the template of -w.
func (j *job) writeOut() error {
	if len(j.template) == 0 {
		return nil
	}
	var stdout, stderr bytes.Buffer
	w, variables, header := &stdout, j.variables(), map[string][]string{}
	if j.response != nil {
		for name, values := range j.response.Header {
			header[strings.ToLower(name)] = values
		}
	}
	for _, t := range j.template {
		if t.variable == "onerror" && j.failure == nil {
			break
		}
		switch t.variable {
		case "stdout":
			w = &stdout
		case "stderr":
			w = &stderr
		case "json":
			w.Write(asJSON(variables))
		case "header_json":
			w.Write(asJSON(header))
		default:
			w.WriteString(t.text + variables[t.variable].text + wire.First(header, strings.ToLower(t.header)))
		}
	}
	if stderr.Len() > 0 {
		j.display.Print(string(termtext.Body(stderr.Bytes())))
	}
	_, err := stdout.WriteTo(j.stdout)
	return err
}

// A variable is one value of -w.
type variable struct {
	text   string
	number bool
}

func (v variable) MarshalJSON() ([]byte, error) {
	if n, err := strconv.ParseFloat(v.text, 64); v.number && err == nil {
		return json.Marshal(n)
	}
	return json.Marshal(v.text)
}

func asJSON[V variable | []string](object map[string]V) []byte {
	text, _ := json.Marshal(object) // strings and numbers cannot fail
	return text
}

// variables returns the values of -w, under curl's names and in its formats.
func (j *job) variables() map[string]variable {
	text := func(s string) variable { return variable{text: s} }
	count := func(n int64) variable { return variable{strconv.FormatInt(n, 10), true} }
	speed := func(n int64) variable { return count(int64(float64(n) / max(j.took, time.Microsecond).Seconds())) }
	seconds := func(d time.Duration) variable { return variable{fmt.Sprintf("%.6f", d.Seconds()), true} }

	resp, req := &http.Response{Proto: "0"}, request{method: j.request.method, url: j.url}
	if j.response != nil {
		resp, req = j.response, j.answered
	}
	var message, redirect string
	if j.failure != nil {
		message = j.failure.Error()
	}
	if next, ok := req.follow(resp); ok && next.url != nil {
		redirect = next.url.String()
	}
	file := j.place.given
	if j.place.fromURL {
		file = cmp.Or(j.file, j.place.path)
	}
	trace := &j.traced
	trace.mu.Lock()
	defer trace.mu.Unlock()
	ip, port, _ := net.SplitHostPort(trace.remote)
	status := variable{fmt.Sprintf("%03d", resp.StatusCode), true}
	return map[string]variable{
		"http_code":          status,
		"response_code":      status,
		"http_version":       text(httpVersion(resp)),
		"content_type":       text(resp.Header.Get("Content-Type")),
		"method":             text(req.method),
		"scheme":             text(req.url.Scheme),
		"url":                text(j.text),
		"url_effective":      text(req.url.String()),
		"redirect_url":       text(redirect),
		"urlnum":             count(int64(j.index)),
		"filename_effective": text(file),
		"exitcode":           count(int64(j.code())),
		"errormsg":           text(message),
		"num_redirects":      count(int64(j.redirects)),
		"num_retries":        count(int64(max(j.attempts-j.redirects-max(j.pages, 1), 0))),
		"remote_ip":          text(ip),
		"remote_port":        {port, true},
		"size_download":      count(j.bytes),
		"size_upload":        count(j.request.body.size()),
		"speed_download":     speed(j.bytes),
		"speed_upload":       speed(j.request.body.size()),
		"time_namelookup":    seconds(trace.resolved),
		"time_connect":       seconds(trace.connected),
		"time_appconnect":    seconds(trace.secured),
		"time_pretransfer":   seconds(trace.ready),
		"time_starttransfer": seconds(trace.firstByte),
		"time_redirect":      seconds(j.redirectTime),
		"time_total":         seconds(j.took),
	}
}

// traced says how long after a job's start each step of an attempt last ended, and where
// the latest connection led.
type traced struct {
	mu                                             sync.Mutex // net/http calls from goroutines of its own
	resolved, connected, secured, ready, firstByte time.Duration
	remote                                         string
}

func (j *job) trace(ctx context.Context) context.Context {
	t := &j.traced
	mark := func(step *time.Duration) {
		t.mu.Lock()
		defer t.mu.Unlock()
		*step = time.Since(j.began)
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart:         func(string, string) { mark(&t.resolved) },
		ConnectDone:          func(string, string, error) { mark(&t.connected) },
		TLSHandshakeDone:     func(tls.ConnectionState, error) { mark(&t.secured) },
		GotFirstResponseByte: func() { mark(&t.firstByte) },
		GotConn: func(info httptrace.GotConnInfo) {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.ready, t.remote = time.Since(j.began), info.Conn.RemoteAddr().String()
		},
	})
}
