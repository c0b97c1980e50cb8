package pipeline_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bide-go/bide/pipeline"
)

// tour returns a base that redirects along hops, and notes the credentials of each request.
func tour(hops []string, seen *[]string) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		*seen = append(*seen, req.Header.Get("Authorization")+req.Header.Get("X-Api-Key")+req.Header.Get("X-Unusual")+req.Header.Get("Signature"))
		if n := len(*seen); n < len(hops) {
			return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {hops[n]}}}, nil
		}
		return madeUp(200, ""), nil
	})
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	sign := pipeline.Wrap(pipeline.Auth, "sign", func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		req.Header.Set("Signature", ",signed")
		return next.RoundTrip(req)
	})
	for hops, trusted := range map[string]int{
		"https://a.test/ /b https://A.TEST:443/c":          3,
		"http://a.test:80/ http://a.test/b":                2,
		"https://a.test/ https://b.test/":                  1,
		"https://a.test/ https://sub.a.test/":              1,
		"https://a.test/ https://a.test:8443/":             1,
		"https://a.test/ http://a.test/":                   1,
		"https://a.test/ http://a.test:443/":               1,
		"https://a.test/ https://b.test/ /again":           1,
		"https://a.test/ /b https://b.test https://a.test": 2,
	} {
		t.Run(hops, func(t *testing.T) {
			inBothStyles(t, func(t *testing.T, build style) {
				var seen []string
				urls := strings.Fields(hops)
				req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, urls[0], nil))
				req.Header.Set("Authorization", "the caller's")
				req.Header.Set("X-Api-Key", ",key")
				req.Header.Set("X-Unusual", ",pin")
				do(build(tour(urls, &seen), bearerStep(), sign, pipeline.Retry(nil)), req).want(t, 200)

				want := append(slices.Repeat([]string{"Bearer t1,key,pin,signed"}, trusted), make([]string, len(urls)-trusted)...)
				equal(t, "credentials", seen, fmt.Sprint(want))
			})
		})
	}
}

func TestAStrangers401CausesNoRefresh(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t, reply(503), reply(307, "Location", "http://other.test/"), reply(503), reply(401), reply(200))
		p := build(base, bearerStep(), pipeline.Retry(nil))
		get(t.Context(), p).want(t, 401)
		get(t.Context(), p).want(t, 200)
		equal(t, "tokens", sent(server, "Authorization"), "[Bearer t1 Bearer t1   Bearer t1]")
	})
}

func TestRedirectsAreTrackedThroughAStepThatRebuildsTheRequest(t *testing.T) {
	resolve := pipeline.OnRequest("resolve", func(req *http.Request) (*http.Request, error) {
		url := req.URL.String()
		if !req.URL.IsAbs() {
			url = "https://a.test" + url
		}
		return http.NewRequestWithContext(req.Context(), req.Method, url, nil)
	})
	var seen []string
	urls := []string{"/a", "/b", "https://a.test/c", "https://b.test/", "/again"}
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, urls[0], nil))
	do(recovering(tour(urls, &seen), resolve, bearerStep()), req).want(t, 200)
	equal(t, "credentials", seen, "[Bearer t1 Bearer t1 Bearer t1  ]")
}

func TestARedirectOfUnknownDescentGetsNoCredentials(t *testing.T) {
	var seen []string
	req := request(t.Context(), http.MethodGet, nil)
	req.Response = &http.Response{StatusCode: http.StatusFound}
	finish(staged(tour(nil, &seen), bearerStep()).RoundTrip(req)).want(t, 200)
	equal(t, "credentials", seen, "[]")
}
