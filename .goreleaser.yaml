# "goreleaser release --snapshot --clean" builds the archives in dist/, and publishes nothing.
version: 2
project_name: bide

builds:
  - main: ./cmd/bide
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md, docs/*, packaging/*]

checksum:
  name_template: checksums.txt

release:
  draft: true
