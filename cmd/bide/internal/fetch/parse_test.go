package fetch

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestTheNextPageIsFoundAmongOtherLinks(t *testing.T) {
	for link, want := range map[string]string{
		`<a>; rel=prev,<b?x=1,2;3>;REL = "Next last"`:  "b?x=1,2;3",
		`<a>; title="x, <b>; rel=next", <c>; rel=next`: "c",
		`<a>; title="; rel=next"`:                      "",
		`<a>; rel=next-archive`:                        "",
	} {
		if got, _ := nextLink(http.Header{"Link": {"</first>; rel=first", link}}); got != want {
			t.Errorf("%s leads to %q, want %q", link, got, want)
		}
	}
}

func TestAListWithTooManyURLsIsRefused(t *testing.T) {
	b := &batch{flags: new(Flags), list: make([]entry, longestList-1)}
	if err := b.addLine("http://example.com"); err != nil {
		t.Fatal(err)
	}
	if err := b.addLine("http://example.com"); err == nil || !strings.Contains(err.Error(), "at most 1,000,000 URLs") {
		t.Errorf("one URL too many gave %v", err)
	}
}

func TestAnEndlessListIsRefused(t *testing.T) {
	testserver.Slow(t)
	for says, text := range map[string]string{
		"is over 256 MiB":         "#" + strings.Repeat("x", 60_000) + "\n",
		"at most 4,000,000 lines": strings.Repeat("\n", 60_000),
	} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer w.Close()
			for err := error(nil); err == nil; {
				_, err = w.WriteString(text)
			}
		}()
		b := &batch{flags: &Flags{set: new(pflag.FlagSet), inputs: []string{stdinName}}, stdin: r}
		if e, ok := errors.AsType[*exit.Error](b.planList()); !ok || !strings.Contains(e.Error(), says) {
			t.Errorf("an endless list gave %v, want %q", e, says)
		}
	}
}

// Whatever is typed after -F, what goes out is one well-formed part.
func FuzzField(f *testing.F) {
	f.Add(`a="b;\"c";type=x/y;charset=z;filename="d"`)
	f.Add("a\r\nb=c;filename=\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseField(use{"form", text})
		if err != nil || p.inFile || strings.ContainsFunc(p.name+p.filename, func(r rune) bool { return r < ' ' && r != '\r' && r != '\n' || r == 0x7f }) {
			return
		}
		b := &batch{flags: &Flags{fields: []use{{"form", text}}}, request: request{header: http.Header{"Content-Type": {"a/b"}}}}
		form, err := b.readForm()
		if err != nil {
			t.Fatal(err)
		}
		_, parameters, _ := mime.ParseMediaType(b.request.header.Get("Content-Type"))
		part, err := multipart.NewReader(form.reader(), parameters["boundary"]).NextRawPart()
		if err != nil {
			t.Fatal(err)
		}
		if content, err := io.ReadAll(part); err != nil || string(content) != p.content || len(part.Header) > 2 {
			t.Errorf("%q sends %v and %q, %v", text, part.Header, content, err)
		}
	})
}

// No text from a server or a file leads to a name outside the folder, or to a panic.
func FuzzText(f *testing.F) {
	f.Add(`attachment; filename="..\..\a"`)
	f.Add(`<a>; rel="next"`)
	f.Add(strings.Repeat("ab", 32) + " *http://example.com/..")
	f.Fuzz(func(t *testing.T, text string) {
		h := http.Header{"Content-Disposition": {text}, "Link": {text}}
		for _, name := range []string{dispositionName(h), remoteName(text)} {
			if strings.ContainsAny(name, "/\\\x00\n") || name == "." || name == ".." || len(name) > longestName {
				t.Errorf("%q gives the name %q", text, name)
			}
		}
		if link, _ := nextLink(h); !strings.Contains(text, link) {
			t.Errorf("%q gives the link %q", text, link)
		}
		if target, err := parseLine(text); err == nil && len(target.sum)%32 != 0 {
			t.Errorf("%q gives the checksum %x", text, target.sum)
		}
	})
}

func TestAdviceIsOnlyForFlagsThatWeLack(t *testing.T) {
	set := pflag.NewFlagSet("fetch", pflag.ContinueOnError)
	AddFlags(set, "v1")
	for _, advice := range curlAdvice {
		for flag := range strings.FieldsSeq(advice.flags) {
			if name := strings.TrimLeft(flag, "-"); set.Lookup(name) != nil || len(name) == 1 && set.ShorthandLookup(name) != nil {
				t.Errorf("%s is a flag of ours", flag)
			}
		}
	}
}
