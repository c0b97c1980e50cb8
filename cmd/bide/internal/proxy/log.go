package proxy

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/termtext"
)

const (
	// queuedLines is how far the log's reader may fall behind before lines are dropped.
	queuedLines = 4096

	flushTimeout = time.Second
)

// A Log writes lines without secrets or control characters, and never makes a request
// wait for its reader. It is safe for concurrent use.
type Log struct {
	// Logger takes the news that a quiet log leaves out.
	*log.Logger
	// Warnings takes what went wrong.
	Warnings *log.Logger

	style   LogStyle
	out     io.Writer
	queue   chan func() // a nil ends it
	dropped atomic.Int64
}

// A LogStyle says what is logged, and how. The zero value is text, without an access log.
type LogStyle struct {
	JSON   bool // one object a line
	Quiet  bool // only warnings, and the access log if that is on
	Access bool // a line for each request
}

// NewLog returns a Log that gives w each line in one Write. The caller must close it.
func NewLog(w io.Writer, style LogStyle) *Log {
	l := &Log{style: style, out: w, queue: make(chan func(), queuedLines)}
	l.Logger = log.New(levelWriter{l, slog.LevelInfo}, "", 0)
	l.Warnings = log.New(levelWriter{l, slog.LevelWarn}, "", 0)
	go func() {
		for job := <-l.queue; job != nil; job = <-l.queue {
			job()
			n := l.dropped.Swap(0)
			if n > 0 {
				l.write(slog.NewRecord(time.Now(), slog.LevelWarn, fmt.Sprintf("dropped %d lines while nothing read this log", n), 0))
			}
		}
	}()
	return l
}

// A levelWriter logs each Write as one line.
type levelWriter struct {
	log   *Log
	level slog.Level
}

func (w levelWriter) Write(line []byte) (int, error) {
	message := strings.TrimSuffix(string(line), "\n")
	w.log.note(w.level, strings.TrimPrefix(message, "bide: "))
	return len(line), nil
}

// note logs a message that stands alone. Its fields repeat parts of it, for JSON.
func (l *Log) note(level slog.Level, message string, fields ...slog.Attr) {
	if level >= slog.LevelWarn || !l.style.Quiet {
		l.add(level, message, fields...)
	}
}

func (l *Log) add(level slog.Level, message string, fields ...slog.Attr) {
	record := slog.NewRecord(time.Now(), level, termtext.Line(message), 0)
	record.AddAttrs(fields...)
	select {
	case l.queue <- func() { l.write(record) }:
	default:
		l.dropped.Add(1)
	}
}

func (l *Log) write(r slog.Record) {
	if l.style.JSON {
		_ = slog.NewJSONHandler(l.out, nil).Handle(context.Background(), r) // there is nowhere to report it
		return
	}
	fmt.Fprintln(l.out, r.Time.Format("2006/01/02 15:04:05"), "bide proxy:", r.Message)
}

// Flush waits for the lines so far to be written, for a second at most.
func (l *Log) Flush() {
	ctx, reached := context.WithTimeout(context.Background(), flushTimeout)
	defer reached()
	select {
	case l.queue <- reached:
	case <-ctx.Done():
	}
	<-ctx.Done()
}

// Close flushes l. Later lines are lost.
func (l *Log) Close() {
	l.Flush()
	select {
	case l.queue <- nil:
	default: // nothing reads the log, so its goroutine is stuck anyway
	}
}
