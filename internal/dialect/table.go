package dialect

import "time"

// secondaryLimitWait is the least that GitHub's documentation asks for.
const secondaryLimitWait = time.Minute

// refusals are the statuses with which servers turn a call away for a limit.
var refusals = []int{403, 429, InStream}

// table is all that is known of how services say "retry", "slow down" and "give
// up". Every row that fits a reply counts. To add a dialect, add a row here and a
// sample in table_test.go. A source covers the service's own statuses; a row that
// reads a body also looks at the others with which servers refuse a call.
var table = []row{
	// Statuses, and the headers that go with them.
	{
		source:   "RFC 9110, 15.5.2",
		statuses: []int{401}, means: NotRun | Unusable,
	},
	{
		source:   "RFC 9110, 15.5.9",
		statuses: []int{408}, means: Retry,
	},
	{
		// An API may say it of work that took too long, as Bedrock does of a model that ran.
		source:   "RFC 9110, 15.5.9: the server did not get the whole request; Bedrock's ModelTimeoutException",
		statuses: []int{408}, head: notModelWrite, body: notFromAnAPI, means: NotRun,
	},
	{
		source:   "RFC 6585, 4",
		statuses: []int{429}, means: Refused,
	},
	{
		source:   "RFC 9110, 15.6",
		statuses: []int{500, 502, 503, 504}, means: Retry,
	},
	{
		// This is no proof that nothing ran: Varnish says it after a backend timed out.
		source:   "RFC 9110, 15.6.4; Varnish's builtin.vcl, vcl_backend_error",
		statuses: []int{503}, head: hinted, means: Retry | Throttle,
	},
	{
		// Varnish puts Retry-After on each page that it makes, "access denied" too.
		source:   "GitHub's REST rate limits; Varnish's builtin.vcl, vcl_synth",
		statuses: []int{403}, head: hintedUnlessByAPage, means: Refused,
	},
	{
		source:   "Binance's spot API, IP limits (418); Twitter's Search API of 2010, by its developers' mailing list (420)",
		statuses: []int{418, 420}, head: hinted, means: Refused,
	},
	{
		// The key's first request is still running, and a later resend gets its result.
		source:   "draft-ietf-httpapi-idempotency-key-header, Error Scenarios; stripe-go retries a 409",
		statuses: []int{409}, head: keyedResend, means: Retry,
	},
	{
		// The origin failed, was out of reach or was slow. 525 and up are faults of its setup.
		source:   "Cloudflare's 5xx errors",
		statuses: []int{520, 521, 522, 523, 524}, means: Retry,
	},
	{
		source:   "Anthropic's errors: overloaded_error",
		statuses: []int{529}, means: Retry | Throttle,
	},
	{
		source:   "anthropic-sdk-go, WithConservativeRetries: it resends a write only after a 429",
		statuses: []int{529}, head: notModelWrite, means: NotRun,
	},
	{
		source:   "Envoy's rate limit filter, which answers a gRPC call with UNAVAILABLE",
		statuses: []int{503}, head: hasHeader("X-Envoy-Ratelimited"), means: Refused,
	},

	// Throttles and passing faults that only the body, or an error code, shows.
	{
		source:   "GitHub's REST rate limits: secondary limits. The message's wording is from clients that match it",
		statuses: []int{403, 429}, body: field("message", containsFold("secondary rate limit")),
		means: Refused, wait: fixed(secondaryLimitWait),
	},
	{
		source:   "Google Drive's usage limits. The reasons are from replies, as in github.com/tidyverse/googledrive/issues/380",
		statuses: []int{403, 429}, body: field("errors.reason", is("rateLimitExceeded", "userRateLimitExceeded")), means: Refused,
	},
	{
		source:   "googleapis, google/api/error_reason.proto",
		statuses: []int{403, 429}, body: field("details.reason", is("RATE_LIMIT_EXCEEDED")), means: Refused,
	},
	{
		// The SDK goes by the code, whatever the status. The statuses here are our choice.
		source:   "aws-sdk-go-v2, aws/retry/standard.go: DefaultThrottleErrorCodes",
		statuses: []int{400, 403, 503, 509}, means: Refused,
		body: awsCode("Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
			"TooManyRequestsException", "ProvisionedThroughputExceededException", "TransactionInProgressException",
			"RequestLimitExceeded", "BandwidthLimitExceeded", "LimitExceededException", "SlowDown",
			"PriorRequestNotComplete", "EC2ThrottledException"),
	},
	{
		source:   "S3's list of error codes: the socket was idle for too long",
		statuses: []int{400}, body: awsCode("RequestTimeout"), means: Retry | NotRun,
	},
	{
		// The list also has ExpiredToken and InvalidToken, which take a new credential.
		source:   "aws-sdk-go-v2, aws/retry/standard.go: DefaultRetryableErrorCodes",
		statuses: []int{400}, body: awsCode("RequestTimeoutException"), means: Retry,
	},
	{
		source:   "replies of GitHub (github.com/yanyongyu/githubkit/issues/271) and of Shopify (community.shopify.com/t/throttled/254776)",
		statuses: []int{200}, body: onlyGraphQLErrors(graphQLThrottle),
		means: Retry | Throttle, wait: shopifyRefill,
	},
	{
		// An error with a path came from one field, so a mutation before it may have run.
		source:   "the GraphQL specification, Response: an error raised in execution must have a path",
		statuses: []int{200}, means: NotRun,
		body: onlyGraphQLErrors(func(e node) bool { return graphQLThrottle(e) && !e.has("path", anything) }),
	},
	{
		source:   "Salesforce's replies, as in github.com/SalesforceLabs/OrgCheck/issues/432",
		statuses: []int{403}, body: both(salesforceLimit, says("concurrent")), means: Refused,
	},
	{
		source:   "Notion's status codes: the transaction could not be completed",
		statuses: []int{409}, body: both(field("object", is("error")), field("code", is("conflict_error"))), means: Retry | NotRun,
	},

	// Model APIs, which say the same with a status and inside a stream.
	{
		source:   "Groq's flex processing",
		statuses: []int{498, InStream}, body: named("capacity_exceeded"), means: Refused,
	},
	{
		source:   "Ollama, server/sched.go: ErrMaxQueue",
		statuses: []int{503, InStream}, body: says("maximum pending requests exceeded"), means: Refused,
	},
	{
		source:   "the SDKs of OpenAI, Anthropic, Gemini and Bedrock; replies of Azure and OpenRouter, as in github.com/BerriAI/litellm/issues/8448",
		statuses: []int{InStream}, head: toModel, means: Retry | Throttle | noAnswer,
		body: either(alibabaThrottle, named("429", "rate_limit_exceeded", "too_many_requests", "rate_limit_error", "RESOURCE_EXHAUSTED",
			"throttlingException", "ThrottlingException")),
	},
	{
		source:   "the SDKs of OpenAI, Anthropic, Gemini, Groq and Bedrock: an overload",
		statuses: []int{503, InStream}, head: toModel, means: Retry | Throttle | noAnswer,
		body: either(either(says("overloaded"), awsCode("ServiceUnavailableException")),
			named("503", "529", "server_is_overloaded", "service_unavailable_error", "slow_down", "overloaded_error",
				"UNAVAILABLE", "over_capacity", "serviceUnavailableException")),
	},
	{
		// As a status, the same error may come after the model and its tools have run.
		source:   "the SDKs of OpenAI, Anthropic, Gemini, Groq and Bedrock: a server's error",
		statuses: []int{InStream}, head: toModel, means: Retry | noAnswer,
		body: named("500", "502", "504", "server_error", "api_error", "timeout_error", "INTERNAL", "internal_server_error",
			"internalServerException", "modelStreamErrorException"),
	},

	// Waits in a body.
	{
		source:   "googleapis, google/rpc/error_details.proto: RetryInfo",
		statuses: []int{403, 429, 503, InStream}, wait: retryInfo,
	},
	{
		source:   "connect-go, protocol_connect.go: connectWireDetail",
		statuses: []int{429, 503}, wait: packedRetryInfo,
	},
	{
		source:   "gRFC A6: pushback",
		statuses: []int{429, 503}, wait: pushback,
	},
	{
		// Not for a 403, which says so of a locked account too.
		source:   "replies of OpenAI, Azure, Groq and Gemini, as their users quote them",
		statuses: []int{429, 503, InStream}, wait: timeAfter("try again in ", "try again after ", "retry in ", "retry after ", "please wait "),
	},
	{
		source:   "Azure's replies (50000 per 60s), as its users quote them",
		statuses: []int{429, InStream}, period: timeAfter(" per "),
	},
	{
		source:   "OpenRouter's replies, as its users quote them",
		statuses: []int{429, InStream}, wait: quotedHeaders,
	},
	{
		source:   "matrix-spec, client-server/definitions/errors/rate_limited.yaml",
		statuses: []int{403, 429, 503}, wait: number("retry_after_ms", time.Millisecond),
	},
	{
		source:   "Telegram's Bot API: ResponseParameters, as generated into aiogram",
		statuses: []int{403, 429, 503}, wait: number("parameters.retry_after", time.Second),
	},
	{
		source:   "Discord's rate limits",
		statuses: []int{429}, wait: number("retry_after", time.Second),
	},

	// Refusals that no short wait cures.
	{
		source:   "OpenAI's error codes, as Microsoft's Dev Proxy docs list them",
		statuses: []int{400, 402, 403, 429, InStream},
		body: both(not(alibabaThrottle), named("insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached",
			"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded")),
		means: NotRun | Unusable, final: "the account's quota is used up, which no wait will cure",
	},
	{
		// A 402 alone will not do: it is also a declined card, which another account must not charge.
		source:   "replies of Anthropic, DeepSeek and OpenRouter, as their users quote them",
		statuses: []int{400, 402, 403, 429, InStream},
		body:     either(named("billing_error"), says("credit balance is too low", "insufficient credits")),
		means:    NotRun | Unusable, final: noCredit,
	},
	{
		source:   "the errors of Anthropic, DeepSeek and OpenRouter: 402",
		statuses: []int{402, InStream}, head: toModel, body: func(d document) bool { return d.Status == 402 || named("402")(d) },
		means: NotRun | Unusable, final: noCredit,
	},
	{
		source:   "anthropic-sdk-go, shared/shared.go: the SpendLimitReached error details",
		statuses: []int{400, 403, 429, InStream},
		body: either(says("reached your specified api usage limits"), field("details.error_code",
			is("enforced_spend_limit_reached", "contract_spend_limit_reached", "linked_organization_spend_limit_reached"))),
		means: NotRun | Unusable, final: "the account's spend limit is reached, which no short wait will cure",
	},
	{
		source:   "googleapis, google/api/error_reason.proto",
		statuses: []int{400, 403}, body: field("details.reason", is("API_KEY_INVALID", "BILLING_DISABLED", "CONSUMER_SUSPENDED")),
		means: NotRun | Unusable, final: "the API key or its project cannot be used",
	},
	{
		source:   "OpenAI's replies, as in github.com/Aider-AI/aider/issues/1880",
		statuses: refusals, body: field("message", startsWith("Request too large")),
		means: NotRun, final: "the request is too large for the whole rate limit, which no wait will cure",
	},
	{
		// The RetryInfo beside it names some seconds all the same.
		source:   "gemini-cli, googleQuotaErrors.ts",
		statuses: refusals, body: field("details.violations.quotaId details.metadata.quota_limit", containsFold("perday", "daily")),
		means: NotRun, final: dailyQuota,
	},
	{
		source:   "replies of Google's APIs, as their users quote them",
		statuses: refusals, body: field("errors.reason", startsWith("dailyLimitExceeded")), means: NotRun, final: dailyQuota,
	},
	{
		source:   "Bedrock's replies, as in github.com/Ivy-Interactive/Ivy-Tendril/issues/1756",
		statuses: []int{400, 429, InStream}, body: says("too many tokens per day"), means: NotRun, final: dailyQuota,
	},
	{
		source:   "Salesforce's replies, as in github.com/SalesforceLabs/OrgCheck/issues/181",
		statuses: []int{403}, body: both(salesforceLimit, says("totalrequests")), means: NotRun, final: dailyQuota,
	},
	{
		source:   "HubSpot's replies, as its clients read them",
		statuses: []int{429}, body: field("policyName", is("DAILY")), means: NotRun, final: dailyQuota,
	},
	{
		// If the message was the reply, the call has run.
		source:   "the sources of grpc-go, grpc-java, grpc-dotnet and connect-go: RESOURCE_EXHAUSTED for a size",
		statuses: []int{429}, final: "a message is over the size limit, which no wait will cure",
		body: says("larger than max", "larger than configured", "message too large", "message exceeds maximum size",
			"exceeds the maximum configured message size", "exceeds sendmaxbytes", "http.maxbytesreader limit"),
	},
	{
		source:   "gRFC A6: pushback",
		statuses: []int{429, 503}, body: stopPushback, final: "the server's pushback says not to retry",
	},
}

const (
	dailyQuota = "the daily quota is used up, which no short wait will cure"
	noCredit   = "the account has no credit left, which no wait will cure"
)

var (
	salesforceLimit = field("errorCode", is("REQUEST_LIMIT_EXCEEDED"))

	// Alibaba words its limit on tokens a minute as OpenAI does a spent account, but for
	// the link to its docs (github.com/can1357/oh-my-pi/pull/8476).
	alibabaThrottle = says("error-code#token-limit")
)
