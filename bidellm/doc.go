// Package bidellm paces and retries the calls to a language model's API, so that
// a batch of prompts finishes whole, as fast as its limits allow.
//
// Give an SDK the client from [NewClient], turn the SDK's own retries off, and
// start as many calls as you like. It works under the SDKs of OpenAI, Anthropic
// and Gemini, and with the servers that speak their protocols. An SDK that signs its
// requests, as Bedrock's does, needs [NewMiddleware] instead.
//
// It wraps a [bidehttp.Transport], and adds what is particular to these APIs:
//
//   - Each model has its own queue. A prompt's cost is estimated in tokens, and
//     corrected from the usage in replies.
//   - A few calls to a model go first, to read its quotas.
//   - The default [bide.MaxWait] does not end a call while its queue is moving.
//   - An overload, rate limit or server error that a 200 reports before any
//     content is retried, unseen by the caller.
//   - The X-Should-Retry header is obeyed, but never repeats a request that creates something.
//   - A [bidehttp.Target] of a pool may name its own model.
package bidellm
