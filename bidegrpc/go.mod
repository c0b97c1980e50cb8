module github.com/bide-go/bide/bidegrpc

go 1.26.0

require (
	github.com/bide-go/bide v0.0.0-20270101062641-dd1a14e61af7
	golang.org/x/net v0.49.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260120221211-b8f7ae30c516
	google.golang.org/grpc v1.80.0
	google.golang.org/protobuf v1.36.11
)

require (
	golang.org/x/sys v0.40.0 // indirect
	golang.org/x/text v0.33.0 // indirect
)
