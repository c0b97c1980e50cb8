package fetch

import (
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// Options are the command line, as typed. [Run] checks them.
type Options struct {
	URLs     []string
	Inputs   []string // files with a URL a line; "-" is standard input
	Sums     []string // a checksum for each of URLs, or a table of them for all
	Parallel int
	Paginate bool

	Method     string
	Head       bool
	UserAgent  string
	Headers    []string
	Cookies    []string
	Data       []Data
	Get        bool // put Data in the query
	Fields     []Field
	Uploads    []string
	Compressed bool
	PathAsIs   bool // send the segments . and ..

	User          string // name:password
	Netrc         string // the file of logins; empty for none
	NetrcOptional bool   // it need not exist

	MaxRedirects          int  // negative for no limit
	Location, NoRedirects bool // -L and --no-location
	Schemes, Redirects    Schemes

	Outputs      []Output
	OutputDir    string
	CreateDirs   bool
	HeaderName   bool // name a file as its Content-Disposition says
	Continue     bool // take an existing file for the start of the body
	Include      bool // put the response's head before its body
	Fail         bool // drop the body of an error
	FailWithBody bool // save the body of an error
	NoFail       bool // take an error's body for the download
	DumpHeader   string
	WriteOut     string
	JSON         bool
	Verbose      bool

	Resend         bool // consent to send again what the server may have run
	RetryAllErrors bool
	Wait           time.Duration // how long to poll for a healthy answer
	MaxTime        time.Duration // bounds a transfer, with its waits and its body
	MaxBodyTime    time.Duration // bounds a body, from the start of the attempt that got it
}

// An Output is one -o, or one -O.
type Output struct {
	Name    string
	FromURL bool
}

// check refuses options that contradict each other.
func (o *Options) check() error {
	var kinds int
	for _, given := range []bool{len(o.Data) > 0 && !o.Get, len(o.Fields) > 0, len(o.Uploads) > 0, o.Head} {
		if given {
			kinds++
		}
	}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{o.Parallel < 1, "--parallel must be at least 1"},
		{o.Wait < 0, "--wait must not be negative"},
		{len(o.Uploads) > 1, "-T takes one file, which goes to every URL"},
		{kinds > 1, "-d, -F, -T and -I each make another kind of request; give one of them"},
		{o.Fail && o.FailWithBody, "-f drops an error's body and --fail-with-body keeps it; give one of them"},
		{o.JSON && o.WriteOut != "", "-w: --json needs standard output for its reports"},
		{o.Continue && (o.HeaderName || o.Paginate || o.showsHeads()), "-C - continues one plain body, so it cannot go with -J, -i, -I or --paginate"},
	} {
		if rule.broken {
			return exit.Usagef("%s", rule.text)
		}
	}
	return nil
}

// showsHeads reports whether the heads of responses go in front of the body.
func (o *Options) showsHeads() bool { return (o.Include || o.Head) && !o.JSON }
