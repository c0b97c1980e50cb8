package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// A race is curl and `bide fetch` taking turns at the same small files on loopback.
type race struct {
	urls   int // in a list
	rounds int // for a list; one file gets ten times as many
}

// A lap is what one job took each of the two, as the median of its rounds.
type lap struct {
	job        string
	curl, bide usage
}

type usage struct{ wall, cpu float64 } // in milliseconds

func fetchSection(ctx context.Context, tb *testing.T) report {
	rows := [][]string{{"Job", "curl", "bide fetch", "Ratio", "Ratio of CPU time"}}
	for _, l := range (race{urls: 5000, rounds: 7}).run(ctx, tb) {
		rows = append(rows, []string{
			l.job, fmt.Sprintf("%.1f ms", l.curl.wall), fmt.Sprintf("%.1f ms", l.bide.wall),
			fmt.Sprintf("%.2f", l.bide.wall/l.curl.wall), fmt.Sprintf("%.2f", l.bide.cpu/l.curl.cpu),
		})
	}
	var p page
	p.table(1, rows)
	return report{markdown: p.String()}
}

func (r race) run(ctx context.Context, tb testing.TB) (laps []lap) {
	served, work := tb.TempDir(), tb.TempDir()
	curl, bide := testserver.Find(tb, "curl"), buildCommand(ctx, tb, work)
	url := testserver.StartNginx(tb, testserver.NginxConfig{Dir: served}).URL
	var list, config strings.Builder
	for i := range r.urls {
		writeNoise(tb, filepath.Join(served, fmt.Sprint(i)), 1<<10)
		fmt.Fprintf(&list, "%s/%d\n", url, i)
		fmt.Fprintf(&config, "url = %s/%d\n", url, i)
	}
	for name, text := range map[string]string{"list": list.String(), "config": config.String()} {
		if err := os.WriteFile(filepath.Join(work, name), []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}

	// Each run has a new folder for its files, and bide has its default store.
	timed := func(wall, cpu *series, program, args string) {
		cmd := exec.CommandContext(ctx, program, strings.Fields(args)...)
		cmd.Dir = must(os.MkdirTemp(work, ""))
		defer os.RemoveAll(cmd.Dir)
		cmd.Env = []string{"HOME=" + work}
		start := time.Now()
		if err := cmd.Run(); err != nil {
			tb.Fatalf("%s: %v", cmd, err)
		}
		*wall = append(*wall, time.Since(start).Seconds()*1e3)
		*cpu = append(*cpu, (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1e3)
	}
	const curlParallel, bideParallel = "-K ../config -Z --parallel-max 16", "--input ../list --parallel 16"
	for _, job := range []struct {
		name, curl, bide string
		rounds           int
	}{
		{"One file", url + "/0", url + "/0", 10 * r.rounds},
		{fmt.Sprint(r.urls, " in turn"), "-K ../config", "--input ../list", r.rounds},
		{fmt.Sprint(r.urls, ", 16 at once"), curlParallel, bideParallel, r.rounds},
		{fmt.Sprint(r.urls, ", 16 at once, saved"), "--remote-name-all " + curlParallel, bideParallel + " --output-dir .", r.rounds},
	} {
		var curlWall, curlCPU, bideWall, bideCPU series
		for range job.rounds {
			timed(&curlWall, &curlCPU, curl, "-fs "+job.curl)
			timed(&bideWall, &bideCPU, bide, "fetch -fs "+job.bide)
		}
		laps = append(laps, lap{job.name, usage{curlWall.median(), curlCPU.median()}, usage{bideWall.median(), bideCPU.median()}})
	}
	return laps
}
