// Batch sends 200 prompts to two models at once, with no semaphore and no limiter.
// They need more tokens than the models allow in a minute, so some must wait.
//
// It runs against bidetest's model server, and takes about ten seconds:
//
//	go run ./examples/batch
//
// For a real API, see the recipe for its SDK in docs/sdks.md.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/bidetest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	models := bidetest.NewModelServer(bidetest.Models{
		Limits: map[string]bidetest.ModelLimits{
			"large": {Requests: 500, Tokens: 90_000},
			"small": {Requests: 90, Tokens: 200_000},
		},
		Answer: func(bidetest.Prompt) bidetest.Answer {
			return bidetest.Answer{Text: "A summary.", Duration: time.Second}
		},
	})
	server := bidetest.NewMemoryServer(models)
	defer server.Close()

	// The client is told nothing of the limits.
	client := &http.Client{Transport: bidellm.NewTransport(&bidehttp.Transport{Base: server.Transport})}

	start := time.Now()
	errs := make([]error, 200)
	var calls sync.WaitGroup
	for i := range errs {
		model := []string{"large", "small"}[i%2]
		prompt := "Summarize this. " + strings.Repeat("Some text. ", 70+3*i)
		calls.Go(func() { errs[i] = ask(ctx, client, server.URL, model, prompt) })
	}
	calls.Wait()

	answered, refused := models.Totals()
	fmt.Printf("%d prompts answered in %v, with %d refusals\n", answered, time.Since(start).Round(time.Second), refused)
	return errors.Join(errs...)
}

// ask does what an SDK would, and drops the answer.
func ask(ctx context.Context, client *http.Client, baseURL, model, prompt string) error {
	body, err := json.Marshal(map[string]any{
		"model":    model,
		"messages": []map[string]string{{"role": "user", "content": prompt}},
	})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := bidehttp.CheckResponse(resp); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
