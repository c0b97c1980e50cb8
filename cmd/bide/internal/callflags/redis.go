package callflags

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

const sentinelPort = "26379"

// newRedisClient words its own errors: those of net/url and go-redis quote parts
// of the URL, and in a malformed one any part may be the password.
func newRedisClient(raw string) (redis.UniversalClient, error) {
	u, err := url.Parse(raw)
	if err != nil || strings.Contains(u.Opaque+u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("malformed URL: check its scheme and port, and percent-encode any / ? # % or space in the password; for a folder, start with ./")
	}
	scheme, _, _ := strings.Cut(u.Scheme, "+")
	connect := map[string]func(*url.URL) (redis.UniversalClient, error){
		scheme: serverClient, scheme + "+cluster": clusterClient, scheme + "+sentinel": sentinelClient,
	}[u.Scheme]
	switch {
	case scheme != "redis" && scheme != "rediss" || connect == nil:
		return nil, errors.New("the URL's scheme must be redis or rediss, alone or with +cluster or +sentinel; for a folder, start with ./")
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	}
	logging.Disable() // the gate's events tell of the store, once
	u.Scheme = scheme
	return connect(u)
}

var (
	errStoreQuery    = errors.New("the URL's query has an option that is unknown or has a bad value")
	errStoreDatabase = errors.New("the URL's path is not a database number, or its query has an option that is unknown or has a bad value")
)

func serverClient(u *url.URL) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, errStoreDatabase
	}
	shorten(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout)
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
	return redis.NewClient(o), nil
}

func clusterClient(u *url.URL) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, errStoreQuery
	}
	shorten(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout)
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
	checkEachNodesName(o.TLSConfig)
	return redis.NewClusterClient(o), nil
}

// sentinelClient reads [user:password@]host[:port]/master[/database]. As in the
// other forms, the user and password are those of the server that holds the data.
// go-redis would give them to the sentinels, so they do not go through its parser.
func sentinelClient(u *url.URL) (redis.UniversalClient, error) {
	master, database, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if master == "" {
		return nil, errors.New("the URL's path must name the master, as in redis+sentinel://host:26379/mymaster")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errStoreQuery
	}
	sentinelUser := url.UserPassword(query.Get("sentinel_username"), query.Get("sentinel_password"))
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	o, err := redis.ParseFailoverURL((&url.URL{
		Scheme: u.Scheme, User: sentinelUser, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), sentinelPort)),
		Path: "/" + database, RawQuery: query.Encode(),
	}).String())
	if err != nil {
		return nil, errStoreDatabase
	}
	if o.MasterName != "" || o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly {
		return nil, errors.New("the gate writes to the master that the URL's path names, so the query cannot choose another server")
	}
	o.MasterName = master
	if u.User != nil {
		o.Username = u.User.Username()
		o.Password, _ = u.User.Password()
	}
	shorten(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout)
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
	checkEachNodesName(o.TLSConfig)
	return redis.NewFailoverClient(o), nil
}

// checkEachNodesName has each certificate checked against the address that was dialled. The
// parsers of go-redis pin the name of the URL's first node.
func checkEachNodesName(config *tls.Config) {
	if config != nil {
		config.ServerName = ""
	}
}

func shorten(timeouts ...*time.Duration) {
	for _, timeout := range timeouts {
		*timeout = cmp.Or(*timeout, storeTimeout)
	}
}
