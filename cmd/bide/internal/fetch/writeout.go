package fetch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

// A template is the parsed format of -w.
type template []templateItem

// A templateItem has one of its fields set.
type templateItem struct{ text, variable, header string }

var (
	templateToken = lazy.Regexp(`(?s)%\{([^}]*)\}|%header\{([^}]*)\}|%%|\\.|.`)
	templateText  = map[string]string{"%%": "%", `\n`: "\n", `\r`: "\r", `\t`: "\t"}
	// directives are the names in %{} that are no plain values.
	directives = []string{"json", "header_json", "stdout", "stderr", "onerror"}
)

func (b *batch) planTemplate() (err error) {
	format := b.WriteOut
	if name, ok := strings.CutPrefix(format, "@"); ok {
		if format, err = b.readText(name); err != nil {
			return err
		}
		format = strings.NewReplacer("\r", "", "\n", "").Replace(format) // as curl does
	}
	known := (&job{batch: b, target: target{url: new(url.URL)}}).variables()
	for _, m := range templateToken().FindAllStringSubmatch(format, -1) {
		item := templateItem{variable: strings.ToLower(m[1]), header: m[2]}
		if _, ok := known[item.variable]; !ok && m[1] != "" && !slices.Contains(directives, item.variable) {
			return exit.Usagef("-w has no %s; it has %s", m[0], strings.Join(append(slices.Sorted(maps.Keys(known)), directives...), ", "))
		}
		if item == (templateItem{}) {
			item.text = cmp.Or(templateText[m[0]], m[0])
		}
		b.template = append(b.template, item)
		// A line that asks where a redirect leads means curl's default, which is not to go there.
		b.NoRedirects = b.NoRedirects || item.variable == "redirect_url" && !b.Location
	}
	return nil
}

// writeOut prints the template of -w.
func (j *job) writeOut() error {
	if len(j.template) == 0 {
		return nil
	}
	var stdout, stderr strings.Builder
	w, variables, header := &stdout, j.variables(), http.Header{}
	if j.response != nil {
		header = j.response.Header
	}
	for _, item := range j.template {
		if item.variable == "onerror" && j.failure == nil {
			break
		}
		switch item.variable {
		case "":
			w.WriteString(item.text + header.Get(item.header))
		case "stdout":
			w = &stdout
		case "stderr":
			w = &stderr
		case "json":
			w.WriteString(asJSON(variables))
		case "header_json":
			lower := map[string][]string{}
			for name, values := range header {
				lower[strings.ToLower(name)] = values
			}
			w.WriteString(asJSON(lower))
		default:
			w.WriteString(variables[item.variable].text)
		}
	}
	if stderr.Len() > 0 {
		j.Display.Print(string(termtext.Body([]byte(stderr.String()))))
	}
	_, err := io.WriteString(j.stdout, stdout.String())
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

func asJSON[V variable | []string](object map[string]V) string {
	text, _ := json.Marshal(object) // strings and numbers cannot fail
	return string(text)
}

// variables returns the values of -w, under curl's names and in its formats.
func (j *job) variables() map[string]variable {
	text := func(s string) variable { return variable{text: s} }
	count := func(n int64) variable { return variable{strconv.FormatInt(n, 10), true} }
	speed := func(n int64) variable { return count(int64(float64(n) / max(j.took, time.Microsecond).Seconds())) }
	seconds := func(d time.Duration) variable { return variable{fmt.Sprintf("%.6f", d.Seconds()), true} }

	resp, req, message := &http.Response{Proto: "0"}, request{method: j.request.method, url: j.url}, ""
	if j.response != nil {
		resp, req = j.response, j.answered
	}
	if j.failure != nil {
		message = j.failure.Error()
	}
	var redirect string
	if next, ok, _ := req.follow(resp); ok {
		redirect = next.url.String()
	}
	ends, remote := j.timing.read()
	ip, port, _ := net.SplitHostPort(remote)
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
		"filename_effective": text(j.shownName()),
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
		"time_namelookup":    seconds(ends[resolved]),
		"time_connect":       seconds(ends[connected]),
		"time_appconnect":    seconds(ends[secured]),
		"time_pretransfer":   seconds(ends[readyToSend]),
		"time_starttransfer": seconds(ends[firstByte]),
		"time_redirect":      seconds(j.redirectTime),
		"time_total":         seconds(j.took),
	}
}

// shownName is the file's name as the user would write it.
func (j *job) shownName() string {
	if j.place.fromURL {
		return cmp.Or(j.file, j.place.path)
	}
	return j.place.given
}
