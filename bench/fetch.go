package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

const (
	listedFiles = 5000
	listRounds  = 7 // one file gets ten times as many
	fileSize    = 1 << 10
)

func fetchSection(t *testing.T) report {
	return report{markdown: table(1, raceCurl(t, listedFiles, listRounds)) + machine()}
}

// raceCurl has curl and `bide fetch` take turns at the same small files on loopback.
func raceCurl(t *testing.T, files, rounds int) [][]string {
	served, work := t.TempDir(), t.TempDir()
	curl, bide := testserver.Find(t, "curl"), filepath.Join(work, "bide")
	url := testserver.StartNginx(t, testserver.NginxConfig{Dir: served}).URL
	if out, err := exec.Command("go", "build", "-C", rootDir, "-o", bide, "./cmd/bide").CombinedOutput(); err != nil {
		t.Fatalf("building cmd/bide: %v\n%s", err, out)
	}
	var list, config []byte
	for i := range files {
		check(t, os.WriteFile(filepath.Join(served, fmt.Sprint(i)), fmt.Appendf(nil, "%*d", fileSize, i), 0o600))
		list = fmt.Appendf(list, "%s/%d\n", url, i)
		config = fmt.Appendf(config, "url = %s/%d\n", url, i)
	}
	check(t, os.WriteFile(filepath.Join(work, "list"), list, 0o600))
	check(t, os.WriteFile(filepath.Join(work, "config"), config, 0o600))

	const curlParallel, bideParallel = "-K ../config -Z --parallel-max 16", "--input ../list --parallel 16"
	rows := [][]string{{"Job", "curl", "bide fetch", "Ratio", "Ratio of CPU time"}}
	for _, job := range []struct {
		name, curl, bide string
		rounds           int
	}{
		{"One file", url + "/0", url + "/0", 10 * rounds},
		{fmt.Sprint(files, " in turn"), "-K ../config", "--input ../list", rounds},
		{fmt.Sprint(files, ", 16 at once"), curlParallel, bideParallel, rounds},
		{fmt.Sprint(files, ", 16 at once, saved"), "--remote-name-all " + curlParallel, bideParallel + " --output-dir .", rounds},
	} {
		var theirs, ours times
		for range job.rounds {
			theirs.run(t, work, curl, "-fs "+job.curl)
			ours.run(t, work, bide, "fetch -fs "+job.bide)
		}
		rows = append(rows, []string{
			job.name, fmt.Sprintf("%.1f ms", theirs.wall.median()), fmt.Sprintf("%.1f ms", ours.wall.median()),
			fmt.Sprintf("%.2f", ours.wall.median()/theirs.wall.median()), fmt.Sprintf("%.2f", ours.cpu.median()/theirs.cpu.median()),
		})
	}
	return rows
}

// times are those of a program's runs, in milliseconds.
type times struct{ wall, cpu series }

// run gives the program a new folder for its files. bide has its default store, under home.
func (s *times) run(t *testing.T, home, program, args string) {
	cmd := exec.Command(program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = must(os.MkdirTemp(home, "")), []string{"HOME=" + home}
	defer os.RemoveAll(cmd.Dir)
	start := time.Now()
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	s.wall = append(s.wall, time.Since(start).Seconds()*1e3)
	s.cpu = append(s.cpu, (cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds()*1e3)
}
