package share

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A kind is what a request looks like it is for. That is a guess, so it lengthens a
// reply's life only once the body has been inspected.
type kind int

const (
	anything   kind = iota
	listing         // a registry's index, or an archive that may be rebuilt
	aptRelease      // the file that holds the digests of apt's indexes
	aptIndex
	// The rest are package files.
	release   // its name has a fixed version
	goVersion // its protocol forbids change (go.dev/ref/mod#goproxy-protocol)
	byDigest  // its name has its digest
)

func (k kind) isPackage() bool { return k >= release }

// IsPackage reports whether a path is that of one version of a package.
func IsPackage(urlPath string) bool { return kindOfPath(urlPath).isPackage() }

// NamedByDigest reports whether a path holds the digest of its file, which must
// therefore reach the client unedited.
func NamedByDigest(urlPath string) bool {
	return digestIn(urlPath) != "" || strings.Contains(urlPath, "/by-hash/")
}

var (
	// packageTools start the User-Agents of tools that ask only registries.
	packageTools = []string{
		"npm/", "pnpm/", "yarn/", "Bun/", "pip/", "uv/", "poetry/", "conda/", "cargo", "Apache-Maven/",
		"Gradle/", aptAgent, "Helm/", "bundler/", "RubyGems/", "Composer/", "NuGet",
	}
	listingParts   = []string{"/@v/", "/sumdb/", "/simple/", "/manifests/", "/by-hash/"}
	listingEndings = []string{"/@latest", "/maven-metadata.xml"}
	archiveEndings = []string{".zip", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".jar", ".whl"}
	packageEndings = []string{".whl", ".whl.metadata", ".crate", ".deb", ".rpm", ".gem", ".nupkg", ".conda"}
	movingVersions = []string{"snapshot", "latest", "nightly", ".dev", "-dev", "["}
	aptIndexStarts = []string{"Packages", "Sources", "Release.gpg"}
)

const aptAgent = "Debian APT-"

func kindOf(req *http.Request) kind {
	urlPath, agent := req.URL.Path, req.UserAgent()
	if k := kindOfPath(urlPath); k != anything {
		return k
	}
	file, inDists := path.Base(urlPath), strings.Contains(urlPath, "/dists/")
	fromApt := inDists || strings.HasPrefix(agent, aptAgent)
	switch {
	case fromApt && (file == "InRelease" || file == "Release"):
		return aptRelease
	case inDists && !NamedByDigest(urlPath), fromApt && hasAny(file, strings.HasPrefix, aptIndexStarts):
		return aptIndex
	case hasAny(agent, strings.HasPrefix, packageTools), hasAny(urlPath, strings.Contains, listingParts),
		hasAny(urlPath, strings.HasSuffix, listingEndings), isArchive(urlPath), req.URL.Host == "sum.golang.org":
		return listing
	}
	return anything
}

func isArchive(urlPath string) bool { return hasAny(urlPath, strings.HasSuffix, archiveEndings) }

func hasAny(text string, has func(text, part string) bool, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return has(text, part) })
}

var (
	// A canonical version, and not a branch or a query.
	goFile    = lazy.Regexp(`^v\d+\.\d+\.\d+(-[\w.!-]+)?(\+incompatible)?\.(info|mod|zip)$`)
	versioned = lazy.Regexp(`[-_./]\d+\.\d`)
	mavenTail = lazy.Regexp(`^(-[\w.-]+)?\.(jar|pom|war|ear|aar|module|klib)(\.asc)?(\.(md5|sha1|sha256|sha512))?$`)
)

func kindOfPath(urlPath string) kind {
	folder, file := path.Split(urlPath)
	switch {
	case digestIn(urlPath) != "":
		return byDigest
	case strings.HasSuffix(folder, "/@v/") && goFile().MatchString(file):
		return goVersion
	case namesRelease(folder, file) && !hasAny(strings.ToLower(urlPath), strings.Contains, movingVersions):
		return release
	}
	return anything
}

func namesRelease(folder, file string) bool {
	switch {
	case hasAny(file, strings.HasSuffix, packageEndings),
		strings.HasSuffix(file, ".tgz") && strings.Contains(folder, "/-/"),           // npm
		strings.HasSuffix(file, ".tar.gz") && strings.Contains(folder, "/packages/"): // PyPI
		return versioned().MatchString(file)
	case file == "download" && strings.Contains(folder, "/crates/"):
		return versioned().MatchString(folder)
	}
	// Maven has …/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].EXTENSION.
	above, version := path.Split(strings.TrimSuffix(folder, "/"))
	tail, ok := strings.CutPrefix(file, path.Base(above)+"-"+version)
	return ok && strings.IndexAny(version, "0123456789") == 0 && mavenTail().MatchString(tail)
}

// The lengths of digests in hexadecimal.
const (
	sha256Digits = 64
	sha512Digits = 128
)

// digestIn returns the SHA-256 or SHA-512 that names an OCI blob or manifest, or a file
// under apt's by-hash. It is empty for any other path.
func digestIn(urlPath string) string {
	folder, file := path.Split(urlPath)
	algorithm, digits := "", file
	switch above, parent := path.Split(strings.TrimSuffix(folder, "/")); {
	case parent == "blobs" || parent == "manifests":
		algorithm, digits, _ = strings.Cut(file, ":")
	case strings.HasSuffix(above, "/by-hash/"):
		algorithm = strings.ToLower(parent)
	}
	known := algorithm == "sha256" && len(digits) == sha256Digits || algorithm == "sha512" && len(digits) == sha512Digits
	if !known || !isHex(digits) {
		return ""
	}
	return digits
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// doubtsByHabit reports whether a tool always asks for a fresh reply: Maven on every
// request, and pip and apt for every index. Obeyed, they would never share one.
func doubtsByHabit(agent string) bool {
	return hasAny(agent, strings.HasPrefix, []string{"Apache-Maven/", "pip/", aptAgent})
}

// isStaticFile reports whether a reply from an unnamed host looks like a download, and
// not like a page or an API's answer.
func isStaticFile(urlPath string, h http.Header) bool {
	return len(h["Last-Modified"]) > 0 && !slices.Contains([]string{"", ".html", ".json"}, path.Ext(urlPath))
}
