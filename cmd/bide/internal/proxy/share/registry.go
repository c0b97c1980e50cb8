package share

import (
	"regexp"
	"slices"
	"strings"
)

const semver = `\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?`

// immutablePaths are the files that a registry never changes, whatever lifetime it
// states. A path has the marker, and from its last one onwards matches the pattern.
var immutablePaths = []struct {
	marker  string
	pattern *regexp.Regexp
}{
	// Go: a canonical version, and not a branch or a query (go.dev/ref/mod#goproxy-protocol).
	{"/@v/", regexp.MustCompile(`^/@v/v\d+\.\d+\.\d+(-[\w.!-]+)?(\+incompatible)?\.(info|mod|zip)$`)},
	// npm.
	{"/-/", regexp.MustCompile(`^/-/(@[^/]+/)?[^/]+-` + semver + `\.tgz$`)},
	// Python: a wheel anywhere, and a source archive where PyPI keeps it.
	{"/", regexp.MustCompile(`^/[\w.]+-\d[\w.!+]*(-[\w.]+){3,4}\.whl(\.metadata)?$`)},
	{"/packages/", regexp.MustCompile(`^/packages/([0-9a-f]{2}/){2}[0-9a-f]{60}/[^/]+$`)},
	// Cargo.
	{"/", regexp.MustCompile(`^/[\w-]+-` + semver + `\.crate$`)},
	{"/crates/", regexp.MustCompile(`^/crates/[\w-]+/` + semver + `/download$`)},
	// OCI.
	{"/blobs/", regexp.MustCompile(`^/blobs/sha(256|512):[0-9a-f]{64,}$`)},
	{"/manifests/", regexp.MustCompile(`^/manifests/sha(256|512):[0-9a-f]{64,}$`)},
	// apt.
	{"/by-hash/", regexp.MustCompile(`^/by-hash/\w+/[0-9a-f]{32,}$`)},
}

var digestInPath = regexp.MustCompile(`/(blobs|manifests)/sha(256|512):[0-9a-f]{64,}$|/by-hash/\w+/[0-9a-f]{32,}$`)

// NamedByDigest reports whether a path holds the digest of its file, which must
// therefore reach the client unedited.
func NamedByDigest(path string) bool { return digestInPath.MatchString(path) }

func immutable(path string) bool {
	for _, row := range immutablePaths {
		if i := strings.LastIndex(path, row.marker); i >= 0 && row.pattern.MatchString(path[i:]) {
			return true
		}
	}
	return mavenRelease(path)
}

var mavenFile = regexp.MustCompile(`^(-[\w.-]+)?\.(jar|pom|war|ear|aar|module|klib)(\.asc)?(\.(md5|sha1|sha256|sha512))?$`)

// mavenRelease matches …/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].EXTENSION.
func mavenRelease(path string) bool {
	parts := strings.Split(path, "/")
	if len(parts) < 4 {
		return false
	}
	artifact, version, file := parts[len(parts)-3], parts[len(parts)-2], parts[len(parts)-1]
	rest, ok := strings.CutPrefix(file, artifact+"-"+version)
	return ok && !strings.HasSuffix(version, "SNAPSHOT") && mavenFile.MatchString(rest)
}

// alwaysDoubts reports whether a tool asks for a fresh reply by habit: Maven on every
// request, and pip and apt for every index. Obeyed, they would never share one.
func alwaysDoubts(userAgent string) bool {
	return slices.ContainsFunc([]string{"Apache-Maven/", "pip/", "Debian APT-"}, func(tool string) bool {
		return strings.HasPrefix(userAgent, tool)
	})
}

// IsPackage reports whether a path is that of one version of a package.
func IsPackage(path string) bool { return immutable(path) }
