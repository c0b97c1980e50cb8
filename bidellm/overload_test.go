package bidellm

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

// lostToOverloads streams 200 prompts at 10 a minute, and counts those with no answer.
func lostToOverloads(t *testing.T, overloaded func(p bidetest.Prompt, answer int64) bool) int64 {
	var answers, lost atomic.Int64
	client := serve(t, &bidehttp.Transport{Gate: must(gate.New(gate.Rate(10, time.Minute)))}, bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{"large": {}},
		Answer: func(p bidetest.Prompt) bidetest.Answer {
			if overloaded(p, answers.Add(1)) {
				return bidetest.Answer{Fault: bidetest.Overloaded}
			}
			return bidetest.Answer{Text: "ok"}
		},
	}))
	var calls sync.WaitGroup
	for i := range 200 {
		calls.Go(func() {
			time.Sleep(time.Duration(i)) // for the same order in each run
			body := fmt.Sprintf(`{"model":"large","stream":true,"messages":[{"content":"%d"}]}`, i)
			if resp, err := post(t.Context(), client, chatPath, body); err != nil || !strings.Contains(text(t, resp), "[DONE]") {
				lost.Add(1)
			}
		})
	}
	calls.Wait()
	return lost.Load()
}

func TestABatchOutlastsItsFirstOverloadHoweverLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if lost := lostToOverloads(t, func(_ bidetest.Prompt, answer int64) bool { return answer == 100 }); lost > 0 {
			t.Errorf("%d prompts were lost", lost)
		}
	})
}

func TestAPromptThatIsUnluckyThreeTimesIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var unlucky string
		overloads := 0
		var mu sync.Mutex
		lost := lostToOverloads(t, func(p bidetest.Prompt, answer int64) bool {
			mu.Lock()
			defer mu.Unlock()
			if answer == 100 {
				unlucky = p.Text
			}
			if p.Text == unlucky {
				overloads++
			}
			return p.Text == unlucky && overloads <= 3
		})
		if lost > 0 || overloads != 4 {
			t.Errorf("%d prompts were lost, and the unlucky one was sent %d times", lost, overloads)
		}
	})
}
