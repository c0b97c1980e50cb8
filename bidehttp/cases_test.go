package bidehttp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// A scenario is a line of testdata: one call at the defaults, to a scripted server.
type scenario struct {
	Name, Method, Body string
	Headers            map[string]string
	Stream             bool          `json:"one_shot"`
	Deadline           time.Duration `json:"deadline_ms"`
	Replies            []struct {
		Status  int // 0 drops the connection
		Headers map[string]string
		Body    string
		CutAt   *int `json:"cut_at"`
	}
	Want struct {
		Status, Sends int
		Body          *string
		ReadFails     bool               `json:"body_fails"`
		Within        time.Duration      `json:"within_ms"`
		Gaps          [][2]time.Duration `json:"gaps_ms"`
		Headers       []map[string]string
	}
}

func TestScenariosAtTheDefaults(t *testing.T) {
	for _, file := range []string{"testdata/calls.jsonl", "testdata/hard-calls.jsonl"} {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		lines := json.NewDecoder(bytes.NewReader(data))
		lines.DisallowUnknownFields()
		for lines.More() {
			var s scenario
			if err := lines.Decode(&s); err != nil {
				t.Fatal(err)
			}
			inBubble(t, s.Name, s.play)
		}
	}
}

func (s *scenario) script() *bidetest.Script {
	var replies []bidetest.Reply
	for _, r := range s.Replies {
		reply := bidetest.Reply{Status: r.Status, Drop: r.Status == 0, Header: http.Header{}, Body: r.Body}
		for name, value := range r.Headers {
			reply.Header.Set(name, value)
		}
		if r.CutAt != nil {
			if reply.CutAt = *r.CutAt; reply.CutAt == 0 {
				reply.CutAt = -1
			}
		}
		replies = append(replies, reply)
	}
	return bidetest.NewScript(replies...)
}

func (s *scenario) play(t *testing.T) {
	script, bodies := s.script(), new(ledger)
	server := inMemory(t, script)
	server.base.DisableKeepAlives = true // so that net/http resends nothing itself

	ctx := t.Context()
	if s.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Deadline*time.Millisecond)
		defer cancel()
	}
	var body io.Reader = strings.NewReader(s.Body)
	if s.Stream {
		body = bodies.track(body)
	}
	req := requestOf(ctx, s.Method, server.url, body)
	for name, value := range s.Headers {
		req.Header.Set(name, value)
	}

	got := complete(&http.Client{Transport: &bidehttp.Transport{Base: bodies.over(server.base)}}, req)
	bodies.wantSettled(t)
	wantEqual(t, "status", got.status, s.Want.Status)
	wantEqual(t, "the read fails", got.readErr != nil, s.Want.ReadFails)
	if s.Want.Body != nil {
		wantEqual(t, "body", got.body, *s.Want.Body)
	}
	if within := s.Want.Within * time.Millisecond; within > 0 && got.took > within {
		t.Errorf("took %v, over %v", got.took, within)
	}
	s.checkSends(t, script.Requests())
}

func (s *scenario) checkSends(t *testing.T, sends []bidetest.Request) {
	if len(sends) != s.Want.Sends {
		t.Fatalf("got %d sends, want %d", len(sends), s.Want.Sends)
	}
	for i, send := range sends {
		wantEqual(t, "body sent", send.Body, s.Body)
		if i < len(s.Want.Headers) {
			for name, value := range s.Want.Headers[i] {
				wantEqual(t, name, send.Header.Get(name), value)
			}
		}
	}
	for i, band := range s.Want.Gaps {
		if gap := sends[i+1].Time.Sub(sends[i].Time); gap < band[0]*time.Millisecond || gap > band[1]*time.Millisecond {
			t.Errorf("wait %d was %v, want %d to %d ms", i+1, gap, band[0], band[1])
		}
	}
}
