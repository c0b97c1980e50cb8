package fetch

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

const (
	defaultIdleTimeout  = 60 * time.Second
	defaultMaxRedirects = 20 // as in browsers
)

// Flags are the command line of "bide fetch". [AddFlags] says what each one means.
type Flags struct {
	set  *pflag.FlagSet
	call *callflags.Flags

	urls     []placedURL
	inputs   []string
	parallel int
	wait     time.Duration
	paginate bool

	method, userAgent, user, netrcFile string
	headers, cookies, uploads          []string
	data, fields                       []use
	head, get, compressed, pathAsIs    bool
	netrc, netrcOptional               bool

	outputs, sums                       []use
	outputDir                           string
	serverNames, createDirs             bool
	continues, noResume                 bool
	fail, failWithBody, noFail, include bool
	dumpHeader, writeOut                string
	json, verbose                       bool
	silent, showError, noProgress       bool

	location, noLocation     bool
	maxRedirects             int
	schemes, redirectSchemes schemes
	connectTimeout           time.Duration
	ipv4, ipv6, http1        bool
	insecure, tls13          bool
	proxy, cacert, cert, key string

	resend, retryAllErrors         bool
	retries, speedLimit            uint32
	idleTimeout                    time.Duration
	maxTime, retryDelay, retryTime time.Duration
}

// A placedURL is one --url, and how many arguments came before it.
type placedURL struct {
	text  string
	after int
}

// A use is one occurrence of a flag whose place among its relatives matters, as with
// -d and --data-raw.
type use struct{ flag, text string }

// AddFlags defines the flags on set. The program's version goes into User-Agent.
func AddFlags(set *pflag.FlagSet, version string) *Flags {
	f := &Flags{set: set}
	list := func(uses *[]use, flag, letter, usage string) {
		set.FuncP(flag, letter, usage, func(text string) error {
			*uses = append(*uses, use{flag, text})
			return nil
		})
	}

	list(&f.outputs, "output", "o", "save the body as `FILE`; give one for each URL")
	set.StringArrayVar(&f.inputs, "input", nil, "read URLs from `FILE`, one a line; - is standard input")
	set.IntVar(&f.parallel, "parallel", 1, "fetch up to `N` URLs at once")
	set.DurationVar(&f.wait, "wait", 0, "poll this long for a healthy answer, through any error")
	f.call = callflags.Add(set, callflags.Defaults{})
	callflags.Group(set, "Start with these", "output", "input", "parallel", "wait", "rate")

	set.BoolVar(&f.paginate, "paginate", false, "follow Link: rel=next on the same origin")
	set.Func("url", "fetch this `URL`, as an argument would", func(text string) error {
		f.urls = append(f.urls, placedURL{text, set.NArg()})
		return nil
	})
	callflags.GroupRest(set, "What to fetch")

	set.StringVarP(&f.method, "request", "X", "", "use this `METHOD`")
	set.BoolVarP(&f.head, "head", "I", false, "send HEAD, and show the response's headers")
	set.StringArrayVarP(&f.headers, "header", "H", nil, "send the `HEADER` \"Name: value\", or each line of @FILE")
	set.StringVarP(&f.userAgent, "user-agent", "A", "bide/"+strings.Trim(version, "v()"), "send this `NAME` as User-Agent")
	set.StringArrayVarP(&f.cookies, "cookie", "b", nil, "send the `COOKIES` \"a=1; b=2\", or those in the file of that name")
	list(&f.data, "data", "d", "POST `DATA` as a form; @FILE and @- lose their line breaks")
	list(&f.data, "data-binary", "", "POST `DATA`; @FILE and @- are sent as they are")
	list(&f.data, "data-raw", "", "POST `DATA`, in which @ is not special")
	list(&f.data, "data-urlencode", "", "POST `DATA`, name=text or name@FILE, with its content escaped")
	set.BoolVarP(&f.get, "get", "G", false, "put the data in the query, and send GET")
	list(&f.fields, "form", "F", "POST the multipart `FIELD` name=text, name=@FILE or name=<FILE")
	list(&f.fields, "form-string", "", "as -F, for a `FIELD` in which @, < and ; are not special")
	set.StringArrayVarP(&f.uploads, "upload-file", "T", nil, "PUT `FILE`; - is standard input")
	set.StringVarP(&f.user, "user", "u", "", "log in with `NAME:PASSWORD`, by Basic authentication")
	set.BoolVarP(&f.netrc, "netrc", "n", false, "take logins from ~/.netrc, or from the file in $NETRC")
	set.BoolVar(&f.netrcOptional, "netrc-optional", false, "as --netrc, if that file exists")
	set.StringVar(&f.netrcFile, "netrc-file", "", "take logins from `FILE`")
	set.BoolVar(&f.compressed, "compressed", false, "ask for gzip, and unpack the body")
	set.BoolVar(&f.pathAsIs, "path-as-is", false, "do not resolve /./ and /../ in the URL")
	callflags.GroupRest(set, "The request")

	set.StringVar(&f.outputDir, "output-dir", "", "save each body in `DIR`, named after its URL's last segment")
	set.BoolFuncP("remote-name", "O", "as -o, with the name that the URL ends in", func(string) error {
		f.outputs = append(f.outputs, use{flag: "remote-name"})
		return nil
	})
	set.BoolVarP(&f.serverNames, "remote-header-name", "J", false, "with -O, take the name that the server gives")
	set.BoolVar(&f.createDirs, "create-dirs", false, "make the folders that -o names")
	list(&f.sums, "sha256", "", "let the body through only if it has this `CHECKSUM`, or the one in a file such as SHA256SUMS")
	list(&f.sums, "sha512", "", "as --sha256, with the `CHECKSUM` of SHA-512")
	set.FuncP("continue-at", "C", "given `-`, continue the partial file of an earlier run", func(offset string) error {
		if offset != "-" {
			return errors.New("only -C - is known; for an offset, use -H 'Range: bytes=N-'")
		}
		f.continues = true
		return nil
	})
	set.BoolVar(&f.noResume, "no-resume", false, "do not continue a download that is cut, nor start it again")
	callflags.GroupRest(set, "Saving")

	set.BoolVarP(&f.fail, "fail", "f", false, "do not print the body of an HTTP error")
	set.BoolVar(&f.failWithBody, "fail-with-body", false, "print or save the body of an HTTP error")
	set.BoolFunc("no-fail", "take an HTTP error for the download and exit 0, as curl does without -f", func(string) error {
		f.noFail, f.fail, f.failWithBody = true, false, false // the last of them counts
		return nil
	})
	set.BoolVarP(&f.include, "include", "i", false, "put the response's headers before its body")
	set.StringVarP(&f.dumpHeader, "dump-header", "D", "", "write the response's headers to `FILE`; - is standard output")
	set.StringVarP(&f.writeOut, "write-out", "w", "", "print `FORMAT` after each URL, such as '%{http_code}\\n'")
	set.BoolVar(&f.json, "json", false, "print a report for each URL, as a line of JSON")
	set.BoolVarP(&f.verbose, "verbose", "v", false, "show each attempt's headers, without credentials")
	set.BoolVarP(&f.silent, "silent", "s", false, "show no waits, progress or errors")
	set.BoolVarP(&f.showError, "show-error", "S", false, "with -s, still show errors")
	set.BoolVar(&f.noProgress, "no-progress-meter", false, "as -sS")
	callflags.GroupRest(set, "Printing")

	set.BoolVarP(&f.location, "location", "L", false, "follow redirects, which is the default")
	set.BoolVar(&f.noLocation, "no-location", false, "take a redirect for the answer, as curl does without -L")
	set.IntVar(&f.maxRedirects, "max-redirs", defaultMaxRedirects, "follow up to `N` redirects; -1 is any number")
	set.Func("proto", "use only these `PROTOCOLS`, such as =https", f.schemes.parse)
	set.Func("proto-redir", "follow redirects only to these `PROTOCOLS`", f.redirectSchemes.parse)
	set.Func("connect-timeout", "limit connecting, and the TLS handshake, to `SECONDS` each", seconds(&f.connectTimeout))
	set.BoolVarP(&f.ipv4, "ipv4", "4", false, "connect only over IPv4")
	set.BoolFuncP("ipv6", "6", "connect only over IPv6", func(string) error {
		f.ipv6, f.ipv4 = true, false // the last of them counts
		return nil
	})
	set.StringVarP(&f.proxy, "proxy", "x", "", "go through the proxy at `URL`; '' is none (default $HTTPS_PROXY, $HTTP_PROXY)")
	set.BoolVar(&f.http1, "http1.1", false, "do not use HTTP/2")
	set.BoolVarP(&f.insecure, "insecure", "k", false, "do not check the server's certificate")
	set.StringVar(&f.cacert, "cacert", "", "trust only the certificates in this PEM `FILE`")
	set.StringVarP(&f.cert, "cert", "E", "", "present the certificate in this PEM `FILE`")
	set.StringVar(&f.key, "key", "", "take its private key from this PEM `FILE`")
	set.Bool("tlsv1.2", false, "require TLS 1.2 or later, which is the default")
	set.BoolVar(&f.tls13, "tlsv1.3", false, "require TLS 1.3 or later")
	callflags.GroupRest(set, "Connections")

	set.BoolVar(&f.resend, "resend", false, "retry a POST or PATCH even if the server may have run it")
	set.DurationVar(&f.idleTimeout, "idle-timeout", defaultIdleTimeout, "reconnect if the server is silent this long, before its headers or after; 0 is never")
	set.Uint32VarP(&f.speedLimit, "speed-limit", "Y", 0, "reconnect and resume if a body is slower than `BYTES` a second")
	set.FuncP("speed-time", "y", "as --idle-timeout, in `SECONDS`, and the time over which the speed is taken (30 with -Y)", seconds(&f.idleTimeout))
	set.FuncP("max-time", "m", "limit a URL to `SECONDS`, body included; with --retry, each attempt", seconds(&f.maxTime))
	set.Uint32Var(&f.retries, "retry", 0, "retry `N` times, with curl's backoff from 1s")
	set.Func("retry-delay", "wait a fixed `SECONDS` before each retry", seconds(&f.retryDelay))
	set.Func("retry-max-time", "as --total-timeout, in `SECONDS`", seconds(&f.retryTime))
	set.BoolVar(&f.retryAllErrors, "retry-all-errors", false, "retry any network error and, with -f, any status from 400")
	callflags.GroupRest(set, callflags.PolicyGroup)

	for flag, letter := range needlessCurlFlags {
		set.BoolP(flag, letter, false, "")
		set.Lookup(flag).Hidden = true
	}
	return f
}

// seconds returns a parser of a duration as curl takes it, such as 2.5, or with a unit.
func seconds(d *time.Duration) func(string) error {
	return func(text string) (err error) {
		text = strings.TrimSpace(text)
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		*d, err = time.ParseDuration(text)
		if err != nil || *d < 0 {
			return errors.New("takes a number of seconds, such as 2.5")
		}
		return nil
	}
}

// check refuses flags that contradict each other.
func (f *Flags) check() error {
	for curls, ours := range curlSynonyms {
		if f.set.Changed(curls) && f.set.Changed(ours) {
			return exit.Usagef("--%s and --%s set the same thing; give one of them", curls, ours)
		}
	}
	var kinds int
	for _, given := range []bool{len(f.data) > 0 && !f.get, len(f.fields) > 0, len(f.uploads) > 0, f.head} {
		if given {
			kinds++
		}
	}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{f.parallel < 1, "--parallel must be at least 1"},
		{f.wait < 0, "--wait must not be negative"},
		{f.idleTimeout < 0, "--idle-timeout must not be negative"},
		{f.set.Changed("output-dir") && f.outputDir == "", "--output-dir needs a folder's name"},
		{f.key != "" && f.cert == "", "--key needs --cert"},
		{len(f.uploads) > 1, "-T takes one file, which goes to every URL"},
		{kinds > 1, "-d, -F, -T and -I each make another kind of request; give one of them"},
		{f.fail && f.failWithBody, "-f drops an error's body and --fail-with-body keeps it; give one of them"},
		{f.json && f.writeOut != "", "-w: --json needs standard output for its reports"},
		{f.continues && (f.serverNames || f.paginate || f.showsHeads()), "-C - continues one plain body, so it cannot go with -J, -i, -I or --paginate"},
	} {
		if rule.broken {
			return exit.Usagef("%s", rule.text)
		}
	}
	return nil
}

// showsHeads reports whether the heads of responses go in front of the body.
func (f *Flags) showsHeads() bool { return (f.include || f.head) && !f.json }

// timesEachAttempt reports whether -m is for each attempt, and not for a whole transfer.
func (f *Flags) timesEachAttempt() bool { return f.maxTime > 0 && (f.retries > 0 || f.wait > 0) }
