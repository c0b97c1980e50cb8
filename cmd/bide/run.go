package main

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/run"
)

type runFlags struct {
	job   run.Job
	quiet bool
	call  *callflags.Flags
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Retry any command until it succeeds",
		Long: `Run starts a command, and starts it again after a wait if it fails. Each attempt
gets the same input, and its number in $` + run.AttemptVariable + `. A file, a pipe or a
substitution gets only the last attempt's output, and the exit code is that attempt's.
A rate limit that a tool reports is waited out together with the machine's other jobs.`,
		Example: `  bide run -- git fetch
  bide run --max-attempts 5 --attempt-timeout 10m --stop-on 'denied' -- docker push app:v2
  bide run --throttle-on 'retry in (?<wait>\d+)s' -- ./deploy.sh
  bide run --gate-key registry --rate 10/min -- docker pull app:v2`,
		DisableFlagsInUseLine: true,
	}
	f := addRunFlags(cmd)
	cmd.RunE = f.run
	return cmd
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f, set := new(runFlags), cmd.Flags()
	rules := &f.job.Rules
	set.SetInterspersed(false) // what follows the command's name is the command's
	set.Func("retry-on", "retry only if a line of output matches `REGEXP`; repeatable", rules.RetryOn.Add)
	set.Func("stop-on", "do not retry if a line of output matches `REGEXP`; repeatable", rules.StopOn.Add)
	set.Func("throttle-on", "take a line that matches `REGEXP` for \"too fast\", and wait as its (?<wait>...) says; repeatable", rules.ThrottleOn.Add)
	set.Func("retry-on-exit", "retry only these exit `CODES`, such as 1,64-78", rules.RetryOnExit.Add)
	set.Func("stop-on-exit", "do not retry these exit `CODES`", rules.StopOnExit.Add)
	set.DurationVar(&f.job.KillAfter, "kill-after", run.DefaultKillAfter, "how long a process that bide ends has between SIGTERM and SIGKILL")
	set.StringVar(&f.job.Cleanup, "cleanup", "", "run this `LINE` of shell between attempts")
	set.BoolVar(&f.job.Stream, "stream", false, "pass standard output on as it comes, from failed attempts too")
	set.StringVar(&f.job.Key, "gate-key", "", "share a limit with the jobs that give the same `NAME` (default: the command's host or program)")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "say nothing of attempts and waits")
	callflags.Group(set, callflags.GateGroup, "gate-key")
	f.call = callflags.AddCore(set, callflags.Defaults{})

	set.Lookup("max-failures").Usage = "give up after `N` failures; throttles are free while other jobs get through"
	set.Lookup("total-timeout").Usage = "limit all attempts and waits"
	set.Lookup("attempt-timeout").Usage = "end an attempt that takes longer, and retry it"
	set.Lookup("max-wait").Usage = "the most that a rate limit may hold the command"
	callflags.Group(set, "Common flags", "max-attempts", "attempt-timeout", "total-timeout", "retry-on", "stop-on", "cleanup", "stream")
	callflags.Group(set, "Which failures are retried", "retry-on-exit", "stop-on-exit", "throttle-on")
	callflags.Group(set, callflags.PolicyGroup, "kill-after")
	return f
}

func (f *runFlags) run(cmd *cobra.Command, command []string) error {
	set, job := cmd.Flags(), &f.job
	job.Key = strings.TrimSpace(job.Key)
	switch {
	case len(command) == 0:
		return exit.Usagef("there is no command to run after --")
	case job.KillAfter < 0:
		return exit.Usagef("--kill-after must not be negative")
	case job.Key == "" && set.Changed("gate-key"):
		return exit.Usagef("--gate-key is empty")
	case job.Key == "":
		job.Key, job.Guessed = run.GuessKey(command), !set.Changed("rate")
		f.call.KeepLocal() // the variable alone must not make a fleet's unrelated jobs hold each other
	}

	job.Command, job.Limits = command, f.call.Limits()
	job.Stdout, job.Stderr, job.Notices = os.Stdout, os.Stderr, os.Stderr
	if f.quiet {
		job.Notices = io.Discard
	}
	f.call.Advise(job.Notices)
	policy, g, release, err := f.call.Open(job.Notices)
	if err != nil {
		return err
	}
	defer release()
	job.Policy, job.Gate = policy, g
	return job.Run(cmd.Context())
}
