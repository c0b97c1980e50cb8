package fetch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// needlessCurlFlags, with their letters, ask curl for what bide always does.
var needlessCurlFlags = map[string]string{
	"http2": "", "progress-bar": "#", "globoff": "g", "no-buffer": "N", "disable": "q",
	"retry-connrefused": "", "basic": "", "remove-on-error": "", "tcp-nodelay": "", "ssl-no-revoke": "",
}

// curlSynonyms are the flags of curl's that set one of ours.
var curlSynonyms = map[string]string{
	"retry": "max-attempts", "retry-delay": "initial-delay", "retry-max-time": "total-timeout", "speed-time": "idle-timeout",
}

// curlAdvice says what to use for the flags of curl's that bide lacks.
var curlAdvice = []struct{ flags, use string }{
	{"-c --cookie-jar", "-D FILE, which saves the Set-Cookie headers"},
	{"-e --referer", "-H 'Referer: URL'"},
	{"-r --range", "-H 'Range: bytes=0-99'"},
	{"-z --time-cond", "-H 'If-Modified-Since: DATE'"},
	{"--etag-compare --etag-save", "-H 'If-None-Match: TAG' and -w '%header{etag}'"},
	{"--oauth2-bearer", "-H 'Authorization: Bearer TOKEN'"},
	{"--digest --ntlm --negotiate --anyauth --aws-sigv4", "-u for Basic authentication, or -H 'Authorization: …'"},
	{"--location-trusted", "--netrc, which has a login for each host"},
	{"-U --proxy-user --socks5 --socks5-hostname", "-x, with a URL such as socks5://user:password@host:port"},
	{"--noproxy", "the NO_PROXY variable"},
	{"--resolve --connect-to", "the address in the URL, and -H 'Host: name'"},
	{"-Z --parallel-max --parallel-immediate", "--parallel N"},
	{"-K --config", "--input FILE for URLs, and -H @FILE for headers"},
	{"--remote-name-all", "--output-dir ."},
	{"--data-ascii", "-d"},
	{"--url-query", "-G with --data-urlencode"},
	{"--limit-rate", "--rate, which limits requests and not bytes"},
	{"--capath", "--cacert FILE, or the SSL_CERT_DIR variable"},
	{"-1 --tlsv1 --tlsv1.0 --tlsv1.1 --tls-max --ciphers", "--tlsv1.2 or --tlsv1.3"},
	{"--cert-type --key-type --pass", "--cert and --key, with PEM files that have no password"},
	{"--trace --trace-ascii --trace-time", "-v"},
	{"--show-headers", "-i"},
	{"--post301 --post302 --post303", "the URL that the redirect names, which -i shows"},
	{"-0 --http1.0 --http2-prior-knowledge --http3", "--http1.1 or the default, which is HTTP/2 where TLS offers it and HTTP/1.1 elsewhere"},
	{"--no-keepalive --keepalive-time", "--idle-timeout, which notices a dead connection"},
	{"--fail-early -: --next", "one bide fetch for each URL, joined with &&"},
	{"-R --remote-time", "-w '%header{last-modified}' and touch -d"},
	{"--no-clobber --skip-existing", "test -e FILE || bide fetch -o FILE URL"},
	{"--stderr", "the shell's 2>FILE"},
	{"--proto-default", "a URL that starts with its scheme"},
	{"-V --version", "bide --version"},
}

// ExplainCurlFlag adds our way to do it to the error for an unknown flag.
func ExplainCurlFlag(err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	flag := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		flag = flag[1:]
	}
	for _, advice := range curlAdvice {
		if slices.Contains(strings.Fields(advice.flags), flag) {
			return fmt.Errorf("unknown flag: %s; in place of curl's, use %s", flag, advice.use)
		}
	}
	return err
}
