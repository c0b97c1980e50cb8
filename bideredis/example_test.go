package bideredis_test

import (
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bideredis"
	"github.com/bide-go/bide/gate"
)

// Every replica runs this, and together they send 20 requests a second. The store
// is not contacted until the first call.
func ExampleShare() {
	store := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer store.Close()

	g, err := gate.New(bideredis.Share(store), gate.Rate(20, time.Second))
	if err != nil {
		log.Print(err)
		return
	}
	client := &http.Client{Transport: &bidehttp.Transport{Gate: g}}

	defer client.CloseIdleConnections()
	fmt.Println(g.Waiting(), "waiting")
	// Output: 0 waiting
}
