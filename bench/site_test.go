package main

import (
	"net/http"

	"github.com/bide-go/bide/bidetest"
)

// inMemory is the host for tests in virtual time.
func inMemory(h http.Handler) site {
	server := bidetest.NewMemoryServer(h)
	server.Transport.MaxIdleConnsPerHost = herdCallers
	return site{server.URL, server.Transport, server.Close}
}
