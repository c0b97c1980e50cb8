// Package bidehttp retries HTTP requests. Its [Transport] waits as long as the
// server asks, makes its callers wait together, resumes cut downloads, and never
// repeats a write that the server may have run.
//
//	client := bidehttp.NewClient(nil)
//
// As with net/http, a response of any status comes back with a nil error.
// [ReportOf] says what it took and why the retries stopped, and [CheckResponse]
// turns an error status into a [StatusError]. A call that ends without a
// response returns a [*bide.Error].
package bidehttp
