package share

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
)

// A grade is what inspecting a body found. Entries on disk hold these numbers.
type grade byte

const (
	unchecked grade = 0 // there was nothing to check it by
	doubtful  grade = 1 // it may be cut, or is not what its name says
	whole     grade = 2 // its digest checks, or else its format
	damaged   grade = 3 // it is never kept
)

const (
	// maxUnpacked bounds the work of checking an archive, for which its last byte waits.
	// Past it, only a zip's directory is checked.
	maxUnpacked = 128 << 20

	// maxText bounds a body that is checked in memory.
	maxText = 8 << 20

	zipEncrypted = 1 // among a file's flags
)

// An inspection checks a 200's body against what its path promises.
type inspection struct {
	*request
	header http.Header
	// unframed is set if the body ends where its connection does, so that a cut looks like its end.
	unframed bool
	// hash has been given the body, or is nil.
	hash hash.Hash
}

// newInspection returns one that must be given the body as it comes, so that the last byte
// of a large file does not wait for its digest.
func newInspection(q *request, h http.Header, resp *http.Response) inspection {
	unframed := resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0 && !resp.Uncompressed
	return inspection{request: q, header: h, unframed: unframed, hash: newHash(q.resource.path)}
}

func (in inspection) add(p []byte) {
	if in.hash != nil {
		in.hash.Write(p)
	}
}

// newHash returns nil unless the path names a digest.
func newHash(urlPath string) hash.Hash {
	switch len(digestIn(urlPath)) {
	case sha256Digits:
		return sha256.New()
	case sha512Digits:
		return sha512.New()
	}
	return nil
}

func (in inspection) grade(body *io.SectionReader) grade {
	g := in.decodeAndCheck(body)
	switch {
	case g == whole || g == damaged || !in.unframed:
		return g
	case in.kind.isPackage():
		return damaged
	}
	return doubtful
}

func (in inspection) decodeAndCheck(body *io.SectionReader) grade {
	check := in.checker()
	encoding := strings.ToLower(in.header.Get("Content-Encoding"))
	switch {
	case check == nil:
		return unchecked
	case encoding == "" || encoding == "identity":
		return check(in, body)
	case encoding != "gzip":
		return unchecked
	}
	// Some servers call a .gz file's own compression an encoding.
	if check(in, body) == whole && (in.kind == byDigest || in.isTarball()) {
		return whole
	}
	var text bytes.Buffer
	if g := gunzip(&text, body, maxText); g != whole {
		return g
	}
	in.hash = nil
	return check(in, io.NewSectionReader(bytes.NewReader(text.Bytes()), 0, int64(text.Len())))
}

// checker returns nil if the path promises nothing.
func (in inspection) checker() func(inspection, *io.SectionReader) grade {
	switch {
	case in.kind == byDigest:
		return inspection.checkDigest
	case hasAny(in.resource.path, strings.HasSuffix, []string{".zip", ".whl", ".jar", ".war", ".ear", ".aar", ".nupkg", ".conda"}):
		return inspection.checkZip
	case in.isTarball():
		return inspection.checkTarball
	case in.kind.isPackage():
		return inspection.checkOther
	}
	return nil
}

func (in inspection) isTarball() bool {
	isCrate := in.kind == release && strings.HasSuffix(in.resource.path, "/download")
	return isCrate || hasAny(in.resource.path, strings.HasSuffix, []string{".tgz", ".tar.gz", ".crate"})
}

func (in inspection) checkDigest(body *io.SectionReader) grade {
	sum := in.hash
	if sum == nil {
		sum = newHash(in.resource.path)
		_, _ = io.Copy(sum, fromStart(body)) // a part has another digest
	}
	return wholeIf(hex.EncodeToString(sum.Sum(nil)) == digestIn(in.resource.path))
}

func (in inspection) checkZip(body *io.SectionReader) grade {
	archive, err := zip.NewReader(body, body.Size())
	if err != nil {
		return in.gradeUnreadable(body, "PK")
	}
	left := int64(maxUnpacked)
	for _, file := range archive.File {
		if file.Flags&zipEncrypted != 0 {
			continue
		}
		content, err := file.Open()
		if errors.Is(err, zip.ErrAlgorithm) {
			continue
		}
		if err != nil {
			return damaged
		}
		n, err := io.Copy(io.Discard, io.LimitReader(content, left)) // which checks its CRC
		content.Close()
		left -= n
		if err != nil || left == 0 {
			return wholeIf(err == nil)
		}
	}
	return whole
}

func (in inspection) checkTarball(body *io.SectionReader) grade {
	if g := gunzip(io.Discard, body, maxUnpacked); g != damaged {
		return g
	}
	return in.gradeUnreadable(body, "\x1f\x8b")
}

// gunzip leaves a body unchecked that unpacks to more than limit. Tools pass over what
// follows the stream, and so does this.
func gunzip(to io.Writer, body *io.SectionReader, limit int64) grade {
	text, err := gzip.NewReader(fromStart(body))
	if err != nil {
		return damaged
	}
	n, err := io.Copy(to, io.LimitReader(text, limit))
	if n == limit {
		return unchecked
	}
	return wholeIf(err == nil || errors.Is(err, gzip.ErrHeader))
}

// gradeUnreadable tells a broken archive or an error's text from a file in another format.
func (in inspection) gradeUnreadable(body *io.SectionReader, magic string) grade {
	start := read(body, int64(len(magic)))
	if start == "" || IsPage(in.header) || hasAny(start, strings.HasPrefix, []string{magic, "<", "{"}) {
		return damaged
	}
	return doubtful
}

var goModule = lazy.Regexp(`(?m)^\s*module\b`)

// checkOther checks a package's file that is no archive of ours.
func (in inspection) checkOther(body *io.SectionReader) grade {
	ext := path.Ext(in.resource.path)
	switch {
	case body.Size() == 0 || IsPage(in.header):
		return damaged
	case ext == ".info":
		var info struct{ Version string }
		if json.Unmarshal([]byte(read(body, maxText)), &info) != nil || info.Version == "" {
			return in.gradeUnreadable(body, "{")
		}
		// Any other answer resolves a query, which may change.
		if !strings.EqualFold(info.Version+ext, strings.ReplaceAll(path.Base(in.resource.path), "!", "")) {
			return unchecked
		}
	case ext == ".mod" && !goModule().MatchString(read(body, maxText)),
		ext == ".pom" && !strings.Contains(read(body, maxText), "</project>"),
		ext != ".module" && read(body, 1) == "{":
		return in.gradeUnreadable(body, "{")
	case in.unframed:
		return unchecked // nothing in it marks its end
	}
	return whole
}

func wholeIf(ok bool) grade {
	if ok {
		return whole
	}
	return damaged
}

func fromStart(body *io.SectionReader) io.Reader { return io.NewSectionReader(body, 0, body.Size()) }

// read returns the start of a body, or what of it can be read.
func read(body *io.SectionReader, limit int64) string {
	text, _ := io.ReadAll(io.LimitReader(fromStart(body), limit))
	return string(text)
}
