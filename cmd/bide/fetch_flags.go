package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/fetch"
	"github.com/bide-go/bide/cmd/bide/internal/netrc"
)

const (
	defaultIdleTimeout = 60 * time.Second
	defaultSpeedTime   = 30 * time.Second // curl's
)

// fetchFlags are the flags of "bide fetch".
type fetchFlags struct {
	options    fetch.Options
	call       *callflags.Flags
	connection connectionFlags
	retry      curlRetryFlags

	urls                          []placedURL
	netrc                         bool
	silent, showError, noProgress bool
	idleTimeout                   time.Duration
	speedLimit                    uint32
	speedTime                     seconds
	noResume                      bool
}

// A placedURL is one --url, and how many arguments came before it.
type placedURL struct {
	text  string
	after int
}

// firstFlags are the five that a newcomer needs.
var firstFlags = []string{"output", "input", "parallel", "rate", "wait"}

func (f *fetchFlags) add(set *pflag.FlagSet) {
	f.call = callflags.Add(set, callflags.Defaults{})
	groups := []struct {
		title string
		add   func(*pflag.FlagSet)
		names []string
	}{
		{title: "What to fetch", add: func(own *pflag.FlagSet) { f.addSources(own, set) }},
		{title: "The request", add: f.addRequest},
		{title: "Saving", add: f.addSaving},
		{title: "Printing", add: f.addPrinting},
		{title: "Connections", add: f.addConnections},
		{title: callflags.PolicyGroup, add: f.addRetries},
	}
	for i, group := range groups {
		own := &pflag.FlagSet{SortFlags: false}
		group.add(own)
		own.VisitAll(func(flag *pflag.Flag) {
			set.AddFlag(flag)
			if !slices.Contains(firstFlags, flag.Name) {
				groups[i].names = append(groups[i].names, flag.Name)
			}
		})
	}
	callflags.Group(set, "Start with these", firstFlags...)
	for _, group := range groups {
		callflags.Group(set, group.title, group.names...)
	}
}

func (f *fetchFlags) addSources(set, all *pflag.FlagSet) {
	o := &f.options
	set.StringArrayVar(&o.Inputs, "input", nil, "read URLs from `FILE`, one a line; - is standard input")
	set.IntVar(&o.Parallel, "parallel", 1, "fetch up to `N` URLs at once")
	set.DurationVar(&o.Wait, "wait", 0, "poll this long for a healthy answer, through any error")
	set.BoolVar(&o.Paginate, "paginate", false, "follow Link: rel=next on the same origin")
	set.Func("url", "fetch this `URL`, as an argument would", func(text string) error {
		f.urls = append(f.urls, placedURL{text, all.NArg()})
		return nil
	})
}

func (f *fetchFlags) addRequest(set *pflag.FlagSet) {
	o := &f.options
	data := func(kind fetch.DataKind) func(string) error {
		return func(text string) error {
			o.Data = append(o.Data, fetch.Data{Kind: kind, Text: text})
			return nil
		}
	}
	field := func(literal bool) func(string) error {
		return func(text string) error {
			o.Fields = append(o.Fields, fetch.Field{Text: text, Literal: literal})
			return nil
		}
	}
	set.StringVarP(&o.Method, "request", "X", "", "use this `METHOD`")
	set.BoolVarP(&o.Head, "head", "I", false, "send HEAD, and show the response's headers")
	set.StringArrayVarP(&o.Headers, "header", "H", nil, "send the `HEADER` \"Name: value\", or each line of @FILE")
	set.StringVarP(&o.UserAgent, "user-agent", "A", "", "send this `NAME` as User-Agent")
	set.StringArrayVarP(&o.Cookies, "cookie", "b", nil, "send the `COOKIES` \"a=1; b=2\", or those in the file of that name")
	set.FuncP("data", "d", "POST `DATA` as a form; @FILE and @- lose their line breaks", data(fetch.Form))
	set.Func("data-binary", "POST `DATA`; @FILE and @- are sent as they are", data(fetch.Binary))
	set.Func("data-raw", "POST `DATA`, in which @ is not special", data(fetch.Raw))
	set.Func("data-urlencode", "POST `DATA`, name=text or name@FILE, with its content escaped", data(fetch.Encoded))
	set.BoolVarP(&o.Get, "get", "G", false, "put the data in the query, and send GET")
	set.FuncP("form", "F", "POST the multipart `FIELD` name=text, name=@FILE or name=<FILE", field(false))
	set.Func("form-string", "as -F, for a `FIELD` in which @, < and ; are not special", field(true))
	set.StringArrayVarP(&o.Uploads, "upload-file", "T", nil, "PUT `FILE`; - is standard input")
	set.StringVarP(&o.User, "user", "u", "", "log in with `NAME:PASSWORD`, by Basic authentication")
	set.BoolVarP(&f.netrc, "netrc", "n", false, "take logins from ~/.netrc, or from the file in $NETRC")
	set.BoolVar(&o.NetrcOptional, "netrc-optional", false, "as --netrc, if that file exists")
	set.StringVar(&o.Netrc, "netrc-file", "", "take logins from `FILE`")
	set.BoolVar(&o.Compressed, "compressed", false, "ask for gzip, and unpack the body")
	set.BoolVar(&o.PathAsIs, "path-as-is", false, "do not resolve /./ and /../ in the URL")
}

func (f *fetchFlags) addSaving(set *pflag.FlagSet) {
	o := &f.options
	set.FuncP("output", "o", "save the body as `FILE`; give one for each URL", func(name string) error {
		o.Outputs = append(o.Outputs, fetch.Output{Name: name})
		return nil
	})
	set.StringVar(&o.OutputDir, "output-dir", "", "save each body in `DIR`, named after its URL's last segment")
	set.BoolFuncP("remote-name", "O", "as -o, with the name that the URL ends in", func(string) error {
		o.Outputs = append(o.Outputs, fetch.Output{FromURL: true})
		return nil
	})
	set.BoolVarP(&o.HeaderName, "remote-header-name", "J", false, "with -O, take the name that the server gives")
	set.BoolVar(&o.CreateDirs, "create-dirs", false, "make the folders that -o names")
	addSum := func(text string) error {
		o.Sums = append(o.Sums, text)
		return nil
	}
	set.Func("sha256", "let the body through only if it has this `CHECKSUM`, or the one in a file such as SHA256SUMS", addSum)
	set.Func("sha512", "as --sha256, with the `CHECKSUM` of SHA-512", addSum)
	set.FuncP("continue-at", "C", "given `-`, continue the partial file of an earlier run", func(offset string) error {
		if o.Continue = offset == "-"; !o.Continue {
			return errors.New("only -C - is known; for an offset, use -H 'Range: bytes=N-'")
		}
		return nil
	})
	set.BoolVar(&f.noResume, "no-resume", false, "do not continue a download that is cut, nor start it again")
}

func (f *fetchFlags) addPrinting(set *pflag.FlagSet) {
	o := &f.options
	set.BoolVarP(&o.Fail, "fail", "f", false, "do not print the body of an HTTP error")
	set.BoolVar(&o.FailWithBody, "fail-with-body", false, "print or save the body of an HTTP error")
	set.BoolFunc("no-fail", "take an HTTP error for the download and exit 0, as curl does without -f", func(string) error {
		o.NoFail, o.Fail, o.FailWithBody = true, false, false
		return nil
	})
	set.BoolVarP(&o.Include, "include", "i", false, "put the response's headers before its body")
	set.StringVarP(&o.DumpHeader, "dump-header", "D", "", "write the response's headers to `FILE`; - is standard output")
	set.StringVarP(&o.WriteOut, "write-out", "w", "", "print `FORMAT` after each URL, such as '%{http_code}\\n'")
	set.BoolVar(&o.JSON, "json", false, "print a report for each URL, as a line of JSON")
	set.BoolVarP(&o.Verbose, "verbose", "v", false, "show each attempt's headers, without credentials")
	set.BoolVarP(&f.silent, "silent", "s", false, "show no waits, progress or errors")
	set.BoolVarP(&f.showError, "show-error", "S", false, "with -s, still show errors")
	set.BoolVar(&f.noProgress, "no-progress-meter", false, "as -sS")
	addNeedlessCurlFlags(set)
}

func (f *fetchFlags) addConnections(set *pflag.FlagSet) {
	o := &f.options
	set.BoolVarP(&o.Location, "location", "L", false, "follow redirects, which is the default")
	set.BoolVar(&o.NoRedirects, "no-location", false, "take a redirect for the answer, as curl does without -L")
	set.IntVar(&o.MaxRedirects, "max-redirs", fetch.DefaultMaxRedirects, "follow up to `N` redirects; -1 is any number")
	set.Func("proto", "use only these `PROTOCOLS`, such as =https", o.Schemes.Set)
	set.Func("proto-redir", "follow redirects only to these `PROTOCOLS`", o.Redirects.Set)
	f.connection.add(set)
}

func (f *fetchFlags) addRetries(set *pflag.FlagSet) {
	set.BoolVar(&f.options.Resend, "resend", false, "retry a POST or PATCH even if the server may have run it")
	set.DurationVar(&f.idleTimeout, "idle-timeout", defaultIdleTimeout, "reconnect if the server is silent this long, before its headers or after; 0 is never")
	set.Uint32VarP(&f.speedLimit, "speed-limit", "Y", 0, "reconnect and resume if a body is slower than `BYTES` a second")
	set.VarP(&f.speedTime, "speed-time", "y", "as --idle-timeout, in `SECONDS`, and the time over which the speed is taken (30 with -Y)")
	f.retry.add(set, &f.options)
}

// settle completes the options once the whole command line is known.
func (f *fetchFlags) settle(set *pflag.FlagSet, args []string) error {
	o := &f.options
	switch {
	case set.Changed("output-dir") && o.OutputDir == "":
		return errors.New("--output-dir needs a folder's name")
	case f.idleTimeout < 0:
		return errors.New("--idle-timeout must not be negative")
	case set.Changed("speed-time") && set.Changed("idle-timeout"):
		return errors.New("--speed-time and --idle-timeout set the same thing; give one of them")
	case set.Changed("speed-time"):
		if f.idleTimeout = time.Duration(f.speedTime); f.idleTimeout == 0 {
			f.speedLimit = 0
		}
	case f.speedLimit > 0 && !set.Changed("idle-timeout"):
		f.idleTimeout = defaultSpeedTime
	}
	o.NoFail = o.NoFail && !o.Fail && !o.FailWithBody // the last of them counts
	o.URLs = slices.Clone(args)
	for _, u := range slices.Backward(f.urls) {
		o.URLs = slices.Insert(o.URLs, u.after, u.text)
	}
	if !set.Changed("user-agent") {
		o.UserAgent = "bide/" + strings.Trim(version(), "v()")
	}
	if o.Netrc == "" && (f.netrc || o.NetrcOptional) {
		// As for curl, only a file that the user has named must exist.
		o.Netrc, o.NetrcOptional = netrc.Path(), true
	}
	return f.retry.mapOntoPolicy(set, o)
}
