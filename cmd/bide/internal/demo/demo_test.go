package demo_test

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bide-go/bide/cmd/bide/internal/demo"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

var (
	totalsLine = regexp.MustCompile(`(\d+) of 100 calls succeeded in \S+, with (\d+) requests, (\d+) of them refused`)
	rowLine    = regexp.MustCompile(`\ds  █*░* (\d+) \+ (\d+)`)
)

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func TestOnlyTheHerdThatWaitsTogetherGetsThrough(t *testing.T) {
	t.Parallel()
	testserver.Slow(t)
	var out strings.Builder
	if err := demo.Run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + out.String())

	var succeeded, refused []int
	for _, drawing := range strings.Split(out.String(), "\n\n")[1:] {
		var accepted, requests int
		for _, row := range rowLine.FindAllStringSubmatch(drawing, -1) {
			accepted += number(row[1])
			requests += number(row[1]) + number(row[2])
		}
		totals := totalsLine.FindStringSubmatch(drawing)
		if totals == nil || number(totals[1]) != accepted || number(totals[2]) != requests {
			t.Fatalf("the rows do not add up to the totals:\n%s", drawing)
		}
		succeeded, refused = append(succeeded, accepted), append(refused, number(totals[3]))
	}
	if len(succeeded) != 3 || succeeded[0] == 100 || succeeded[1] == 100 || succeeded[2] != 100 || refused[2] >= refused[1] {
		t.Errorf("succeeded %v, refused %v", succeeded, refused)
	}
}

func TestTheDemoEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := demo.Run(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
