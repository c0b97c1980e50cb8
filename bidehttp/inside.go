package bidehttp

import (
	"net/http"

	"github.com/bide-go/bide/internal/dialect"
)

// errorInside returns what a 200 holds that may be an error, if it is in one of the
// protocols that report them so; else nil.
func errorInside(req *http.Request, resp *http.Response) *dialect.Reply {
	switch {
	case resp.StatusCode != http.StatusOK:
	case req.Method == http.MethodPost && dialect.IsRPC(resp.Header):
		return rpcError(req, resp)
	case dialect.IsGraphQL(req) && resp.ContentLength <= smallBytes && dialect.WantsBody(resp):
		return &dialect.Reply{Status: http.StatusOK, Header: resp.Header, Body: peek(req, resp, smallBytes)}
	}
	return nil
}

// rpcError finds a status that comes before any message. It reads one byte of a reply that
// has a message, which is so never delayed.
func rpcError(req *http.Request, resp *http.Response) *dialect.Reply {
	if req.ContentLength <= 0 && req.GetBody == nil {
		return nil // the client streams, and the server may have acted on what it has had
	}
	if resp.Header["Grpc-Status"] != nil {
		return dialect.RPCStatus(resp.Header)
	}
	body := hold(resp, 0)
	start := body.await(req, peekTime)
	switch {
	case len(start) > 0 && dialect.EndsRPC(start[0]):
		return dialect.RPCEnding(peek(req, resp, heldBytes))
	case len(start) == 0 && body.whole():
		return dialect.RPCStatus(resp.Trailer)
	}
	return nil
}
