package access

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestWhoIsServed(t *testing.T) {
	const token = "0123456789abcdef"
	tokens, named, readOnly := Rules{Tokens: []string{"another", token}}, Rules{Hosts: []string{" Proxy.Example.com:80"}}, Rules{ReadOnly: true}
	for _, c := range []struct {
		rules   Rules
		request string // the method and path, and then headers after each bar
		want    int
	}{
		{Rules{}, "GET /|Host: 127.0.0.1:8080", 200},
		{Rules{}, "GET /|Host: [::1]:8080", 200},
		{Rules{}, "GET /|Host: LOCALHOST.:8080", 200},
		{Rules{}, "GET /|Host: host.docker.internal", 200},
		{Rules{}, "GET /|Host: pages.example.com:8080", 403},
		{Rules{}, "GET /|Host: 127.0.0.1.example.com", 403},
		{Rules{AnyHost: true}, "GET /|Host: pages.example.com", 200},
		{named, "GET /|Host: proxy.example.com:8080", 200},

		{Rules{}, "POST /|Host: localhost|Origin: https://pages.example.com", 403},
		{Rules{}, "POST /|Host: localhost:8080|Origin: http://localhost:3000", 403},
		{Rules{}, "POST /|Host: localhost|Origin: null", 403},
		{Rules{}, "GET /|Host: localhost|Sec-Fetch-Site: cross-site", 403},
		{Rules{}, "POST /|Host: localhost:8080|Origin: http://localhost:8080", 200},
		{Rules{}, "POST /|Host: localhost|Sec-Fetch-Mode: cors", 200},
		{named, "POST /|Host: localhost|Origin: https://proxy.example.com|Sec-Fetch-Site: cross-site", 200},

		{tokens, "GET /|Host: a.test", 401},
		{tokens, "GET /|Host: a.test|Authorization: Bearer " + token + "0", 401},
		{tokens, "GET /|Host: a.test|Authorization: Basic Og==", 401},
		{tokens, "GET /|Host: a.test|Authorization: Bearer " + token, 200},
		{tokens, "GET /|Host: a.test|Authorization: Basic bWU6MDEyMzQ1Njc4OWFiY2RlZg==", 200},
		{tokens, "GET /|Host: a.test|X-Api-Key: " + token, 200},

		{readOnly, "HEAD /|Host: localhost", 200},
		{readOnly, "POST /app/git-upload-pack|Host: localhost|Content-Type: application/x-git-upload-pack-request", 200},
		{readOnly, "POST /app/git-receive-pack|Host: localhost|Content-Type: application/x-git-upload-pack-request", 403},
		{readOnly, "DELETE /|Host: localhost", 403},
		{readOnly, "GET /|Host: localhost|X-HTTP-Method-Override: DELETE", 403},
		{readOnly, "GET /|Host: localhost|Upgrade: websocket", 403},
	} {
		req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(strings.ReplaceAll(strings.Replace(c.request, "|", " HTTP/1.1|", 1)+"||", "|", "\r\n"))))
		if err != nil {
			t.Fatal(err)
		}
		w := httptest.NewRecorder()
		c.rules.Guard(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Authorization")+req.Header.Get("X-Api-Key") != "" {
				t.Errorf("%s: the upstream would get the client's token", c.request)
			}
		}), func(*http.Request, string) {}).ServeHTTP(w, req)
		if w.Code != c.want {
			t.Errorf("%s: got %d %s", c.request, w.Code, w.Body)
		}
	}
}
