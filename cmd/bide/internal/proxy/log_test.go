package proxy_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide/cmd/bide/internal/proxy"
)

func TestALogThatIsNotReadDropsLinesAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		log := proxy.NewLog(pipe, proxy.LogStyle{})
		log.Print("first")
		synctest.Wait()
		for range 5000 {
			log.Print("more")
		}
		log.Flush()
		go func() {
			log.Close()
			pipe.Close()
		}()
		if text := string(must(io.ReadAll(reader))); strings.Count(text, "more\n") != 4096 || !strings.Contains(text, "dropped 904 lines") {
			t.Errorf("the log has %d lines, and starts with\n%.200s", strings.Count(text, "\n"), text)
		}
	})
}
