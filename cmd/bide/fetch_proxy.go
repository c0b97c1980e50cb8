package main

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// curlProxyPort is the port that curl gives a proxy which names none.
const curlProxyPort = "1080"

type proxyFunc = func(*http.Request) (*url.URL, error)

// namedProxy sends every request through -x's proxy, but for the hosts in NO_PROXY. It is
// nil for an empty text, which means no proxy. Its error quotes no password.
func namedProxy(text string) (proxyFunc, error) {
	if text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return nil, errors.New("-x takes [http://, https:// or socks5://][user:password@]host[:port]")
	}
	if proxy.Port() == "" && proxy.Scheme != "https" {
		proxy.Host = net.JoinHostPort(proxy.Hostname(), curlProxyPort)
	}
	config := httpproxy.FromEnvironment()
	config.HTTPProxy, config.HTTPSProxy, config.CGI = proxy.String(), proxy.String(), false
	choose := config.ProxyFunc()
	exempt := strings.Split(strings.ReplaceAll(config.NoProxy, " ", ""), ",")
	return func(req *http.Request) (*url.URL, error) {
		// The library exempts this machine unasked, which a proxy named by a flag overrules.
		host := req.URL.Hostname()
		isLocal := host == "localhost" || net.ParseIP(host).IsLoopback()
		if isLocal && !slices.Contains(exempt, host) && !slices.Contains(exempt, "*") {
			return proxy, nil
		}
		return choose(req.URL)
	}, nil
}
