package picnic

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const damagedProfile = "format = 1\nserver = 'https://a:1'\nca = 'x'\ncertificate = 'y'\n" +
	"key = '''\n-----BEGIN PRIVATE KEY-----\nc2VjcmV0c2VjcmV0\n-----END PRIVATE KEY-----\n'''\n"

func FuzzAProfileIsNeverQuoted(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 256 {
		start := random.IntN(len(damagedProfile))
		end := min(len(damagedProfile), start+random.IntN(40))
		f.Add(damagedProfile[:start] + []string{"", "'", "=", "\n", "["}[random.IntN(5)] + damagedProfile[end:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseProfile(text, t.TempDir()); err == nil || strings.Contains(err.Error(), "c2VjcmV0") {
			t.Fatalf("parseProfile(%q) gave %v", text, err)
		}
	})
}
