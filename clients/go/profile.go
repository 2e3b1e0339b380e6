package picnic

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

const (
	profileFormat = 1
	maxFileBytes  = 4 << 20
)

var profileTexts = []string{"server", "ca", "certificate", "key", "ca_file", "certificate_file", "key_file"}

type profile struct {
	server      string
	authorities *x509.CertPool
	identity    tls.Certificate
	expires     time.Time
	source      source
}

// source is the PEM of each part as it was read, which tells cheaply whether it has changed.
type source struct {
	ca, certificate, key string
}

type reader = func(path string) (string, error)

func loadProfile(path string) (*profile, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parseProfile(text, filepath.Dir(path))
}

// reloadProfile gives old itself, unless the file now has another certificate, key or CA.
func reloadProfile(path string, old *profile) (*profile, error) {
	text, err := readTextAgain(path)
	if err != nil {
		return nil, err
	}
	server, source, err := gatherProfile(text, filepath.Dir(path), readTextAgain)
	if err != nil {
		return nil, err
	}
	if source == old.source {
		return old, nil
	}
	// The parser would take the whole certificates of a half-written chain, and skip the rest.
	for _, pem := range []string{source.ca, source.certificate, source.key} {
		if strings.Count(pem, "-----BEGIN") != strings.Count(pem, "-----END") {
			return nil, errors.New("a PEM block has no end")
		}
	}
	return newProfile(server, source)
}

// No error here quotes the file, which holds a key.
func parseProfile(text, folder string) (*profile, error) {
	server, source, err := gatherProfile(text, folder, readText)
	if err != nil {
		return nil, err
	}
	return newProfile(server, source)
}

func gatherProfile(text, folder string, read reader) (server string, _ source, _ error) {
	texts, err := profileSettings(text)
	if err != nil {
		return "", source{}, err
	}
	blocks := map[string][]byte{}
	for _, part := range []string{"ca", "certificate", "key"} {
		if blocks[part], err = profilePart(texts, part, folder, read); err != nil {
			return "", source{}, err
		}
	}
	return texts["server"], source{string(blocks["ca"]), string(blocks["certificate"]), string(blocks["key"])}, nil
}

func newProfile(server string, source source) (*profile, error) {
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM([]byte(source.ca)) {
		return nil, errors.New("its `ca` has no whole PEM block of that kind; get a new profile")
	}
	identity, err := tls.X509KeyPair([]byte(source.certificate), []byte(source.key))
	var leaf *x509.Certificate
	if err == nil {
		leaf, err = x509.ParseCertificate(identity.Certificate[0])
	}
	if err != nil {
		return nil, errors.New("its `certificate` and `key` are not whole, unencrypted PEM blocks that go together; get a new profile")
	}
	return &profile{server, authorities, identity, leaf.NotAfter, source}, nil
}

func profileSettings(text string) (map[string]string, error) {
	var settings map[string]any
	if _, err := toml.Decode(text, &settings); err != nil {
		var syntax toml.ParseError
		errors.As(err, &syntax)
		return nil, fmt.Errorf("it is not TOML near line %d; correct it, or get a new profile", syntax.Position.Line)
	}
	if format, ok := settings["format"].(int64); format > profileFormat {
		return nil, fmt.Errorf("it has format %d, from a later release; upgrade this client", format)
	} else if ok {
		delete(settings, "format")
	}
	texts := map[string]string{}
	for name, value := range settings {
		if text, ok := value.(string); ok && slices.Contains(profileTexts, name) {
			texts[name] = text
		}
	}
	if _, ok := texts["server"]; !ok || len(texts) != len(settings) {
		return nil, fmt.Errorf("it must have `server`, and beside `format` only texts named %s", strings.Join(profileTexts, ", "))
	}
	return texts, nil
}

func profilePart(texts map[string]string, part, folder string, read reader) (block []byte, err error) {
	text, isInline := texts[part]
	file, isInFile := texts[part+"_file"]
	if isInline == isInFile {
		return nil, fmt.Errorf("it must have one of `%s` and `%[1]s_file`", part)
	}
	if isInFile {
		if !filepath.IsAbs(file) {
			file = filepath.Join(folder, file)
		}
		if text, err = read(file); err != nil {
			return nil, fmt.Errorf("its `%s_file`: %w", part, err)
		}
	}
	// Editors indent what is inside quotes.
	for line := range strings.Lines(text) {
		block = append(block, strings.TrimSpace(line)+"\n"...)
	}
	return block, nil
}

func readTextAgain(path string) (string, error) {
	// A second read of a pipe would wait for ever, or take input that is meant for the program.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	return readText(path)
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	contents, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(contents) > maxFileBytes:
		return "", fmt.Errorf("it is over %d bytes; check that it is the right file", maxFileBytes)
	case !utf8.Valid(contents):
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return strings.TrimPrefix(string(contents), "\ufeff"), nil
}
