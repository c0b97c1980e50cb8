package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"

	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/bidetest"
)

// numberedTokens have each expired by their second use.
type numberedTokens struct{ issued int }

func (n *numberedTokens) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	n.issued++
	return azcore.AccessToken{Token: fmt.Sprint(n.issued), ExpiresOn: time.Now()}, nil
}

func TestAzureTakesItsTokenAfterTheWait(t *testing.T) {
	t.Parallel()
	script := bidetest.NewScript(failure(http.StatusTooManyRequests), ok(openAI.answer))
	server := httptest.NewTLSServer(script)
	defer server.Close()
	client := openai.NewClient(
		option.WithMiddleware(bidellm.NewMiddleware(nil)),
		azure.WithEndpoint(server.URL, "2024-06-01"),
		azure.WithTokenCredential(new(numberedTokens)),
		option.WithMaxRetries(0),
		option.WithHTTPClient(server.Client()),
	)
	if _, err := client.Chat.Completions.New(t.Context(), chat("large")); err != nil {
		t.Fatal(err)
	}
	wantRequests(t, script, 2)
	if sent := script.Requests()[1]; sent.Header.Get("Authorization") != "Bearer 2" || sent.URL != script.Requests()[0].URL {
		t.Errorf("the retry was %+v", sent)
	}
}
