package dialect

import "time"

// table is all that is known of how services say "retry", "slow down" and "give up". Every
// row that fits a reply counts. To add a dialect, add a row under its source here, and a
// sample in table_test.go. A source covers the service's own statuses; a row that reads a
// body also looks at the others with which servers refuse a call.
//
// A wait in the body is a hint to the rows below it, so those of a bare status come last.
var table = []row{
	// Refusals that no short wait cures.

	// OpenAI's error codes, as Microsoft's Dev Proxy docs list them.
	{on: billing, means: NotRun | Unusable, final: "the account's quota is used up, which no wait will cure",
		body: both(not(alibabaThrottle), named("insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached",
			"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"))},
	// Replies of Anthropic, DeepSeek and OpenRouter, as their users quote them. A 402 alone will
	// not do: it is also a declined card, which another account must not charge.
	{on: billing, means: NotRun | Unusable, final: noCredit,
		body: either(named("billing_error"), says("credit balance is too low", "insufficient credits"))},
	// The errors of Anthropic, DeepSeek and OpenRouter.
	{on: []int{402}, head: toModel, means: NotRun | Unusable, final: noCredit},
	// The same, inside a stream.
	{on: []int{InStream}, head: toModel, body: named("402"), means: NotRun | Unusable, final: noCredit},
	// anthropic-sdk-go, shared/shared.go: SpendLimitReached. A limit that the user has set, for
	// the account or a workspace, has no code. Its words are from replies that clients match.
	{on: billing, means: NotRun | Unusable, final: "the account's spend limit is reached, which no short wait will cure",
		body: either(says("reached your specified api usage limits", "reached your specified workspace api usage limits"),
			field("details.error_code", is("enforced_spend_limit_reached", "contract_spend_limit_reached", "linked_organization_spend_limit_reached")))},
	// googleapis, google/api/error_reason.proto; replies, as in github.com/google-gemini/gemini-cli/issues/25198.
	{on: []int{400, 403}, means: NotRun | Unusable, final: "the API key or its project cannot be used",
		body: field("details.reason", is("API_KEY_INVALID", "BILLING_DISABLED", "CONSUMER_SUSPENDED"))},
	// OpenAI's replies, as in github.com/Aider-AI/aider/issues/1880.
	{on: refusals, means: NotRun, final: "the request is too large for the whole rate limit, which no wait will cure",
		body: field("message", startsWith("Request too large"))},
	// gemini-cli, googleQuotaErrors.ts. The RetryInfo beside it names some seconds all the same.
	{on: refusals, means: NotRun, final: dailyQuota,
		body: field("details.violations.quotaId details.metadata.quota_limit", containsFold("perday", "daily"))},
	// Replies of Google's APIs, as their users quote them.
	{on: refusals, body: field("errors.reason", startsWith("dailyLimitExceeded")), means: NotRun, final: dailyQuota},
	// Bedrock's replies, as in github.com/Ivy-Interactive/Ivy-Tendril/issues/1756.
	{on: []int{400, 429, InStream}, body: says("too many tokens per day"), means: NotRun, final: dailyQuota},
	// Salesforce's replies, as in github.com/SalesforceLabs/OrgCheck/issues/181.
	{on: []int{403}, body: both(salesforceLimit, says("totalrequests")), means: NotRun, final: dailyQuota},
	// HubSpot's replies, as its clients read them.
	{on: []int{429}, body: field("policyName", is("DAILY")), means: NotRun, final: dailyQuota},
	// The sources of grpc-go, grpc-java, grpc-dotnet and connect-go: RESOURCE_EXHAUSTED for a
	// size. If the message was the reply, the call has run.
	{on: []int{429}, final: "a message is over the size limit, which no wait will cure",
		body: says("larger than max", "larger than configured", "message too large", "message exceeds maximum size",
			"exceeds the maximum configured message size", "exceeds sendmaxbytes", "http.maxbytesreader limit")},
	// gRFC A6: a pushback that cannot be read means stop.
	{on: []int{429, 503}, body: badPushback, final: "the server's pushback says not to retry"},

	// Throttles and passing faults that only the body, or an error code, shows.

	// GitHub's REST rate limits, which ask for a minute at least. The words are from clients that match them.
	{on: []int{403, 429}, body: field("message", containsFold("secondary rate limit")), means: Refused, waits: aMinute},
	// Google Drive's usage limits, and replies as in github.com/tidyverse/googledrive/issues/380.
	{on: []int{403, 429}, body: field("errors.reason", is("rateLimitExceeded", "userRateLimitExceeded")), means: Refused},
	// googleapis, google/api/error_reason.proto.
	{on: []int{403, 429}, body: field("details.reason", is("RATE_LIMIT_EXCEEDED")), means: Refused},
	// aws-sdk-go-v2, aws/retry/standard.go: DefaultThrottleErrorCodes. The SDK goes by the code,
	// whatever the status. The statuses here are our choice.
	{on: []int{400, 403, 503, 509}, means: Refused,
		body: awsCode("Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
			"TooManyRequestsException", "ProvisionedThroughputExceededException", "TransactionInProgressException",
			"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown",
			"PriorRequestNotComplete", "EC2ThrottledException")},
	// S3's list of error codes: the socket was idle for too long.
	{on: []int{400}, body: awsCode("RequestTimeout"), means: Retry | NotRun},
	// aws-sdk-go-v2: DefaultRetryableErrorCodes. Its ExpiredToken and InvalidToken take a new credential.
	{on: []int{400}, body: awsCode("RequestTimeoutException"), means: Retry},
	// Replies of GitHub (github.com/yanyongyu/githubkit/issues/271) and Shopify (community.shopify.com/t/throttled/254776).
	{on: []int{200}, body: onlyGraphQLErrors(graphQLThrottle), means: Retry | Throttle, waits: shopifyRefill},
	// The GraphQL specification: an error raised in execution has a path, and a mutation before it may have run.
	{on: []int{200}, body: onlyGraphQLErrors(beforeExecution), means: NotRun},
	// Salesforce's replies, as in github.com/SalesforceLabs/OrgCheck/issues/432.
	{on: []int{403}, body: both(salesforceLimit, says("concurrent")), means: Refused},
	// Notion's status codes: the transaction could not be completed.
	{on: []int{409}, body: both(field("object", is("error")), field("code", is("conflict_error"))), means: Retry | NotRun},

	// Model APIs, which say the same with a status and inside a stream.

	// Groq's flex processing.
	{on: []int{498, InStream}, body: named("capacity_exceeded"), means: Refused},
	// Ollama, server/sched.go: ErrMaxQueue.
	{on: []int{503, InStream}, body: says("maximum pending requests exceeded"), means: Refused},
	// The SDKs of OpenAI, Anthropic, Gemini and Bedrock; replies of Azure and OpenRouter, as in
	// github.com/BerriAI/litellm/issues/8448.
	{on: []int{InStream}, head: toModel, means: Retry | Throttle | noAnswer,
		body: either(alibabaThrottle, named("429", "rate_limit_exceeded", "too_many_requests", "rate_limit_error", "RESOURCE_EXHAUSTED",
			"throttlingException", "ThrottlingException"))},
	// Those SDKs and Groq's: an overload.
	{on: []int{503, InStream}, head: toModel, means: Retry | Throttle | noAnswer,
		body: either(either(says("overloaded"), awsCode("ServiceUnavailableException")),
			named("503", "529", "server_is_overloaded", "service_unavailable_error", "slow_down", "overloaded_error",
				"UNAVAILABLE", "over_capacity", "serviceUnavailableException"))},
	// The same SDKs: a server's error. As a status, it may come after the model and its tools have run.
	{on: []int{InStream}, head: toModel, means: Retry | noAnswer,
		body: named("500", "502", "504", "server_error", "api_error", "timeout_error", "INTERNAL", "internal_server_error",
			"internalServerException", "modelStreamErrorException")},

	// Waits in a body.

	// googleapis, google/rpc/error_details.proto: RetryInfo.
	{on: []int{403, 429, 503, InStream}, waits: retryInfo},
	// connect-go, protocol_connect.go: connectWireDetail.
	{on: []int{429, 503}, waits: packedRetryInfo},
	// gRFC A6.
	{on: []int{429, 503}, waits: pushback},
	// Replies of OpenAI, Azure, Groq and Gemini, as their users quote them. A 403 says so of a locked account too.
	{on: []int{429, 503, InStream}, waits: timeAfter("try again in ", "try again after ", "retry in ", "retry after ", "please wait ")},
	// OpenRouter's replies, as its users quote them.
	{on: []int{429, InStream}, waits: quotedHeaders},
	// matrix-spec, client-server/definitions/errors/rate_limited.yaml.
	{on: []int{403, 429, 503}, waits: number("retry_after_ms", time.Millisecond)},
	// Telegram's Bot API: ResponseParameters, as generated into aiogram.
	{on: []int{403, 429, 503}, waits: number("parameters.retry_after", time.Second)},
	// Discord's rate limits.
	{on: []int{429}, waits: number("retry_after", time.Second)},
	// Azure's replies, as its users quote them. It yields to the waits above.
	{on: []int{429, InStream}, waits: statedPeriod},

	// Statuses, and the headers that go with them.

	// RFC 9110, 15.5.2.
	{on: []int{401}, means: NotRun | Unusable},
	// RFC 9110, 15.5.9 and 15.6.
	{on: []int{408, 500, 502, 503, 504}, means: Retry},
	// RFC 9110, 15.5.9: the server did not get the whole request. But an API may say it of work
	// that took too long, as Bedrock's ModelTimeoutException does of a model that ran.
	{on: []int{408}, head: notModelWrite, body: notFromAnAPI, means: NotRun},
	// RFC 6585, 4.
	{on: []int{429}, means: Refused},
	// RFC 9110, 15.6.4. It is no proof that nothing ran: Varnish's vcl_backend_error says it after a timeout.
	{on: []int{503}, head: hinted, means: Retry | Throttle},
	// GitHub's REST rate limits. Varnish's vcl_synth puts Retry-After on each page, "access denied" too.
	{on: []int{403}, head: hintedUnlessByAPage, means: Refused},
	// Binance's spot API, IP limits (418); Twitter's Search API of 2010, by its developers' mailing list (420).
	{on: []int{418, 420}, head: hinted, means: Refused},
	// draft-ietf-httpapi-idempotency-key-header, and stripe-go: the key's first request is still
	// running, and a later resend gets its result.
	{on: []int{409}, head: keyedResend, means: Retry},
	// Cloudflare's errors: the origin failed, was out of reach or was slow. 525 and up are faults of its setup.
	{on: []int{520, 521, 522, 523, 524}, means: Retry},
	// Anthropic's errors: overloaded_error.
	{on: []int{529}, means: Retry | Throttle},
	// anthropic-sdk-go, WithConservativeRetries: it resends a write only after a 429.
	{on: []int{529}, head: notModelWrite, means: NotRun},
	// Envoy's rate limit filter, which answers a gRPC call with UNAVAILABLE.
	{on: []int{503}, head: byEnvoy, means: Refused},
}

const (
	dailyQuota = "the daily quota is used up, which no short wait will cure"
	noCredit   = "the account has no credit left, which no wait will cure"
)

var (
	// These are the statuses with which servers turn a call away for a limit, and for money.
	refusals = []int{403, 429, InStream}
	billing  = []int{400, 402, 403, 429, InStream}

	salesforceLimit = field("errorCode", is("REQUEST_LIMIT_EXCEEDED"))

	// Alibaba words its limit on tokens a minute as OpenAI does a spent account, but for
	// the link to its docs (github.com/can1357/oh-my-pi/pull/8476).
	alibabaThrottle = says("error-code#token-limit")
)
