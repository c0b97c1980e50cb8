package bidehttp

import (
	"net/http"

	"github.com/bide-go/bide/internal/dialect"
)

// errorInside returns what a 200 holds that may be an error, if it is in one of the
// protocols that report them so; else nil.
func (c *call) errorInside() *dialect.Reply {
	switch resp := c.resp; {
	case resp.StatusCode != http.StatusOK:
	case c.req.Method == http.MethodPost && dialect.IsRPC(resp.Header):
		return c.rpcError(resp)
	case dialect.IsGraphQL(c.req) && resp.ContentLength <= smallBytes && dialect.WantsBody(resp):
		return &dialect.Reply{Status: http.StatusOK, Header: resp.Header, Body: c.peek(resp, smallBytes)}
	}
	return nil
}

// rpcError finds a status that comes before any message. It reads only the flags of a reply
// that has a message, which is so never delayed.
func (c *call) rpcError(resp *http.Response) *dialect.Reply {
	if c.req.ContentLength <= 0 && c.req.GetBody == nil {
		return nil // the client streams, and the server may have acted on what it has had
	}
	if resp.Header["Grpc-Status"] != nil {
		return dialect.RPCStatus(resp.Header)
	}
	flags, err := readAhead(c.req.Context(), resp, 1, peekTime)
	switch {
	case len(flags) > 0 && dialect.EndsRPC(flags[0]):
		return dialect.RPCEnding(c.peek(resp, dialect.MaxBody))
	case len(flags) == 0 && err == nil:
		return dialect.RPCStatus(resp.Trailer)
	}
	return nil
}
