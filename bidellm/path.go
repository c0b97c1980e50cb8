package bidellm

import (
	"regexp"
	"strings"
	"sync"
)

// modelInPath finds Gemini's and Vertex's model, Azure's deployment and Bedrock's model.
var modelInPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/(?:models|tunedModels|endpoints)/([^/:]+):[a-zA-Z]+$|/deployments/([^/]+)/(?:chat/|completions|embeddings|responses|images/|audio/)|/model/([^/]+)/(?:invoke|converse)`)
})

// findModel returns the place of the model's name in an escaped path, if it has one.
func findModel(path string) (span, bool) {
	match := modelInPath().FindStringSubmatchIndex(path)
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return span{match[i], match[i+1]}, true
		}
	}
	return span{}, false
}

func endsInAny(path string, ends ...string) bool {
	for _, end := range ends {
		if strings.HasSuffix(path, end) {
			return true
		}
	}
	return false
}

// countsTokens reports whether path takes a prompt and does not run it.
func countsTokens(path string) bool {
	return endsInAny(path, "/count_tokens", "/count-tokens", "/count-tokens:rawPredict", "/input_tokens", ":countTokens", ":computeTokens")
}

// startsJob reports whether path takes work for later, which has limits of its own.
func startsJob(path string) bool {
	return endsInAny(path, ":batchGenerateContent", ":asyncBatchEmbedContent", ":predictLongRunning")
}

// isRepeatable reports whether a POST to path does no harm if it runs twice.
func isRepeatable(path string) bool {
	searches := strings.Contains(path, "/vector_stores/") && strings.HasSuffix(path, "/search")
	return searches || countsTokens(path) || endsInAny(path, "/moderations", "/cancel", ":cancel")
}

// takesMedia reports whether path asks a model for an answer, in a request that may be a
// form or name no model.
func takesMedia(path string) bool {
	return endsInAny(path, "/audio/transcriptions", "/audio/translations", "/images/generations", "/images/edits", "/images/variations")
}
