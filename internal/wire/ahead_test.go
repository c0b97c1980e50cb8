package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const ten = "0123456789"

func wantRead(t *testing.T, r io.Reader, want string, wantErr error) {
	t.Helper()
	if got, err := io.ReadAll(r); string(got) != want || !errors.Is(err, wantErr) {
		t.Errorf("read %q, %v; want %q, %v", got, err, want, wantErr)
	}
}

func TestReadingAheadLeavesABodyWhole(t *testing.T) {
	resp := &http.Response{Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(ten)))}
	wantRead(t, Ahead(t.Context(), resp, 2), "012", ErrMore)
	wantRead(t, Ahead(t.Context(), resp, 4), "01234", ErrMore)
	wantRead(t, io.LimitReader(resp.Body, 7), "0123456", nil)
	wantRead(t, Ahead(t.Context(), resp, 3), "789", nil)
	wantRead(t, resp.Body, "789", nil)
}

func TestAReadAheadThatRunsOutOfTimeLosesNoByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		time.AfterFunc(time.Minute, func() {
			_, err := io.WriteString(w, ten)
			w.CloseWithError(err)
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		resp := &http.Response{Body: r}
		wantRead(t, Ahead(ctx, resp, 100), "", ErrMore)
		wantRead(t, resp.Body, ten, nil)
	})
}
