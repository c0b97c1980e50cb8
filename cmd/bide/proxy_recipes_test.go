//go:build unix

package main

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// refusingOnce serves h on loopback, behind refuseOnce.
func refusingOnce(t *testing.T, h http.Handler) string { return host(t, refuseOnce(h)) }

// refuseOnce tells the first request to wait a second.
func refuseOnce(h http.Handler) http.HandlerFunc {
	var refused atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		if refused.Swap(true) {
			h.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func TestProxyGetsACloneThroughA503OnItsPOST(t *testing.T) {
	t.Parallel()
	n, git := newInternet(t), gitServer(t)
	var failed atomic.Bool
	n.site("git", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		git.ServeHTTP(w, r)
	})
	n.shell("git").proxy(`git clone -q https://git.example.test/app && git -C app log --format=%s`).prints("first\n").says("1 refusal")
}

func TestProxyPointsClippyAtAnUpstream(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	p := cargoTool(t)
	sh, r := confined(t, "cargo", "cargo-clippy"), p.publish(t, unlimited)
	noError(t, os.CopyFS(sh.dir, p.project))
	sh.proxy(`CARGO_HOME=$PWD/cache cargo clippy -q`, r.flags(p)...).says(upstreamRequests(r.files))
}

func TestProxyRecipeForMaven(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	const project = `<project><modelVersion>4.0.0</modelVersion>%s<groupId>test</groupId><artifactId>%s</artifactId><version>1</version><packaging>pom</packaging></project>`
	sh, parent := confined(t, "mvn"), file(project, "", "parent")
	upstream := refusingOnce(t, http.FileServerFS(fstest.MapFS{
		"test/parent/1/parent-1.pom": parent, "test/parent/1/parent-1.pom.sha1": file("%x", sha1.Sum(parent.Data)),
	}))
	sh.write("pom.xml", fmt.Sprintf(project, "<parent><groupId>test</groupId><artifactId>parent</artifactId><version>1</version></parent>", "job"))
	sh.write("settings.xml", `<settings><mirrors><mirror>
		<id>bide</id><mirrorOf>central</mirrorOf><url>${env.MAVEN_PROXY}</url>
	</mirror></mirrors></settings>`)
	sh.proxy(`for job in 1 2; do mvn -q -C -gs settings.xml -s settings.xml -Dmaven.repo.local=$PWD/$job validate || exit; done`,
		"--upstream", upstream, "--env", "MAVEN_PROXY", "--cache-ttl=10m").says("(2 fetched, 0 merged, 2 hit) for 3 upstream requests")
}

const streamWithOpenAI = `
const { OpenAI } = require('openai')
const client = new OpenAI({ apiKey: 'SECRET', maxRetries: 0 })
async function ask (content) {
  const stream = await client.chat.completions.create({ model: 'small', stream: true, messages: [{ role: 'user', content }] })
  let text = '', first
  for await (const chunk of stream) {
    text += chunk.choices[0]?.delta?.content ?? ''
    first ??= text ? Date.now() : undefined
  }
  return text + (Date.now() - first > 100 ? ', streamed' : ', at once')
}
Promise.all(['a', 'b', 'c'].map(ask)).then((answers) => console.log(answers.join('\n')))
`

func TestProxyStreamsToNodesOpenAIPackage(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	sh := confined(t, "node")
	var prompts atomic.Int64
	models := bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{"small": {Requests: 600, Tokens: 10_000}},
		Answer: func(p bidetest.Prompt) bidetest.Answer {
			if prompts.Add(1) == 1 {
				return bidetest.Answer{Text: "lost", Fault: bidetest.Overloaded} // inside a stream, under status 200
			}
			return bidetest.Answer{Text: "the answer to " + strings.TrimSpace(p.Text), Duration: 3 * time.Second}
		},
	})
	sh.env = append(sh.env, "NODE_PATH="+testserver.OpenAIModules(t))
	sh.write("batch.cjs", streamWithOpenAI)
	sh.proxy("node batch.cjs", "--llm", "--upstream", refusingOnce(t, models)+"/v1", "--env", "OPENAI_BASE_URL").
		prints("the answer to a, streamed\nthe answer to b, streamed\nthe answer to c, streamed\n").says("for 5 upstream requests").hides("SECRET")
}

// Node's fetch waits 300 s for headers. Here that is 3, and the batch is held for 6.
const batchWithOpenAI = `
const { OpenAI } = require('openai')
const dispatcher = Symbol.for('undici.globalDispatcher.1')
new Request('http://unused') // loads fetch, and with it the dispatcher
globalThis[dispatcher] = new globalThis[dispatcher].constructor({ headersTimeout: 3000 })
const client = new OpenAI({ apiKey: 'SECRET', maxRetries: 0 })
const ask = (content) => client.chat.completions.create({ model: 'small', messages: [{ role: 'user', content }] })
Promise.allSettled(['a', 'b', 'c'].map(ask)).then((all) => console.log(all.map((one) => one.status).join(' ')))
`

func TestProxyKeepsNodeWaitingForABatchThatIsHeldLong(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	models := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"small": {Requests: 600, Tokens: 10_000}}})
	// Without --llm the proxy sends no sign of life, which shows that Node needs one.
	for flag, want := range map[string]string{"--llm": "fulfilled", "--llm=false": "rejected"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			opensAt := sync.OnceValue(func() time.Time { return time.Now().Add(6 * time.Second) })
			upstream := host(t, func(w http.ResponseWriter, r *http.Request) {
				if left := time.Until(opensAt()); left > 0 {
					w.Header().Set("Retry-After-Ms", fmt.Sprint(left.Milliseconds()+1))
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				models.ServeHTTP(w, r)
			})
			sh := confined(t, "node")
			sh.env = append(sh.env, "NODE_PATH="+testserver.OpenAIModules(t))
			sh.write("batch.cjs", batchWithOpenAI)
			sh.proxy("node batch.cjs", flag, "--upstream", upstream+"/v1", "--env", "OPENAI_BASE_URL").prints(want + " " + want + " " + want + "\n")
		})
	}
}
