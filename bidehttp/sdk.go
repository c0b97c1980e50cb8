package bidehttp

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/wire"
)

// CheckError makes the error of an SDK steer [bide.Do] as the response behind it
// would. A 400 is then not retried, nor is what a [Transport] under the SDK has
// retried already.
//
// It looks in err's chain for a struct with an exported *http.Response field, which
// the errors of most SDKs have. The result has err's text, and wraps both err and
// a [*StatusError]. An error that tells nothing of a request is returned as it is.
func CheckError(err error) error {
	resp := responseIn(err)
	if resp == nil {
		if e, ok := errors.AsType[*bide.Error](err); ok && e.Reason == bide.NotRetryable && !errors.Is(err, wire.ErrExpired) {
			return bide.Permanent(err)
		}
		return err
	}
	// SDKs put the body back for their callers, so it has to stay readable.
	return &sdkError{err, statusErrorOf(resp, peekTime)}
}

type sdkError struct {
	error
	status *StatusError
}

func (e *sdkError) Unwrap() []error { return []error{e.status, e.error} }

// responseIn returns the first response with an error status that err's tree holds.
func responseIn(err error) *http.Response {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct {
		for _, field := range v.Fields() {
			if field.CanInterface() {
				if resp, _ := reflect.TypeAssert[*http.Response](field); resp != nil && resp.StatusCode >= 400 {
					return resp
				}
			}
		}
	}
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		return responseIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, err := range err.Unwrap() {
			if resp := responseIn(err); resp != nil {
				return resp
			}
		}
	}
	return nil
}
