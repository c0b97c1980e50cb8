module github.com/bide-go/bide/bideredis

go 1.26.0

require (
	github.com/bide-go/bide v0.0.0-20270101062641-dd1a14e61af7
	github.com/redis/go-redis/v9 v9.0.5
)

require (
	github.com/cespare/xxhash/v2 v2.2.0 // indirect
	github.com/dgryski/go-rendezvous v0.0.0-20200823014737-9f7001d12a5f // indirect
	github.com/dunglas/httpsfv v1.1.2 // indirect
)
