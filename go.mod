module github.com/bide-go/bide

go 1.26.0

require (
	github.com/dunglas/httpsfv v1.1.2
	go.uber.org/goleak v1.3.0
	go.yaml.in/yaml/v3 v3.0.2
)

require github.com/kr/text v0.2.0 // indirect
