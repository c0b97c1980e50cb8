package child

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	mozilla "golang.org/x/crypto/x509roots/fallback/bundle"
)

var (
	// A tool trusts the file in one of these in place of its own roots. The first two are
	// always set. The rest are set only if they name a file already, since they would override
	// a tool's own settings.
	bundleVariables = []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE",
		"CURL_CA_BUNDLE", "PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
		"HTTPLIB2_CA_CERTS", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "BUNDLE_SSL_CA_CERT", "COMPOSER_CAFILE", "HEX_CACERTS_PATH",
	}
	// A tool trusts the file in one of these besides its own roots.
	extraVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}

	// systemBundles are where Debian, Red Hat, SUSE, and then Alpine, BSD and macOS keep their roots.
	systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

const (
	alwaysSet  = 2 // of bundleVariables
	bundleName = "bundle.pem"
)

// A Trust is the certificate authorities that a command has been told to trust.
type Trust struct {
	// Roots has the system's too.
	Roots *x509.CertPool

	all       bundle
	private   bundle   // those that the user has named to the proxy
	variables []string // to point at all
}

// FindTrust reads what the environment, the tools' usual files and a command's own arguments
// name, and adds the certificates in private.
func FindTrust(command []string, private []byte) (*Trust, error) {
	t := &Trust{variables: slices.Clone(bundleVariables[:alwaysSet])}
	t.private.add(private)
	t.all.add(t.private.text)
	t.all.add(systemRoots())
	for _, file := range givenToPip(command) {
		t.all.read(file)
	}
	for _, name := range slices.Concat(bundleVariables, extraVariables) {
		named := configuredFiles(name)
		if file := setting(name); file != "" {
			named = append(named, file)
		}
		for _, file := range named {
			t.all.read(file)
		}
		if len(named) > 0 && slices.Contains(bundleVariables[alwaysSet:], name) {
			t.variables = append(t.variables, name)
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("SSL_CERT_DIR") + string(filepath.ListSeparator) + os.Getenv("GIT_SSL_CAPATH")) {
		t.all.read(dir)
	}

	var err error
	if t.Roots, err = x509.SystemCertPool(); err != nil {
		return nil, err
	}
	t.Roots.AppendCertsFromPEM(t.all.text)
	return t, nil
}

// systemRoots are Mozilla's where the system has no file of them. Node and pip carry those.
func systemRoots() (text []byte) {
	for _, file := range systemBundles {
		if text, err := os.ReadFile(file); err == nil {
			return text
		}
	}
	for root := range mozilla.Roots() {
		if root.Constraint == nil {
			text = append(text, asPEM(root.Certificate)...)
		}
	}
	return text
}

// Extend writes files that hold t and one more authority, and returns the variables that
// make a command trust them.
func (t *Trust) Extend(f *Folder, authority *x509.Certificate) (env []string) {
	own := asPEM(authority.Raw)
	all := f.write(bundleName, public, t.all.text, own)
	for _, name := range t.variables {
		env = append(env, name+"="+all)
	}
	for _, name := range extraVariables {
		var had bundle
		had.read(os.Getenv(name))
		env = append(env, name+"="+f.write(name+".pem", public, had.text, t.private.text, own))
	}
	if os.Getenv("GIT_SSL_CAPATH") != "" {
		return append(env, "GIT_SSL_CAINFO="+all)
	}
	// git trusts a folder besides the file in its settings, which a variable would replace.
	return append(env, "GIT_SSL_CAPATH="+filepath.Dir(f.write("git/"+hashedName(authority), public, own)))
}

// hashedName is the name under which OpenSSL looks for an authority in a folder, as from
// "openssl rehash". The subject must be one lower-case common name.
func hashedName(authority *x509.Certificate) string {
	name := asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(authority.Subject.CommonName)}
	canonical, _ := asn1.Marshal(pkix.RelativeDistinguishedNameSET{{Type: authority.Subject.Names[0].Type, Value: name}}) // it has a valid type
	sum := sha1.Sum(canonical)
	return fmt.Sprintf("%08x.0", binary.LittleEndian.Uint32(sum[:]))
}

func asPEM(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }

// A bundle is certificates in PEM form, each once. A key that a file holds beside them is left out.
type bundle struct {
	text []byte
	has  map[string]bool
}

func (b *bundle) add(text []byte) {
	if b.has == nil {
		b.has = map[string]bool{}
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") && !b.has[string(block.Bytes)] {
			b.has[string(block.Bytes)] = true
			b.text = append(b.text, pem.EncodeToMemory(block)...)
		}
	}
}

// read adds a file, or the files of a folder. It passes over what it cannot read, since a stale
// setting must not stop a build that has no need of it.
func (b *bundle) read(path string) {
	files := []string{path}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	for _, file := range files {
		b.add(readRegular(file))
	}
}

// readRegular returns nothing for a pipe or a device, whose bytes are the command's to read.
func readRegular(file string) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(file) // the tool will report it, if it needs the file
	return text
}
