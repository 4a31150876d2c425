package replay

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/reins/reins/agent/guard"
)

// fakeCredentials has, for each real credential, an invented one of the same kind,
// so that a flow which stops at a credential stops in its fixture too.
type fakeCredentials map[string]string

// learn finds the credentials in a field's text. The field's name may be their label.
func (f fakeCredentials) learn(key, text string) {
	value, label := text, key+": "
	text = label + text
	for _, span := range guard.Credentials(text) {
		start, secret := max(span.Start, len(label)), max(span.Secret, len(label))
		if secret < span.End && f[text[start:span.End]] == "" {
			f[text[start:span.End]] = text[start:secret] + scrambled(text[secret:span.End], len(f))
		}
	}
	// A turn keeps each credential under its placeholder, and may have no other sign that it is one.
	if strings.HasPrefix(key, "[redacted-") && value != "" && f[value] == "" {
		f[value] = scrambled(value, len(f))
	}
}

// replacer returns what replaces the credentials that have been learnt.
func (f fakeCredentials) replacer() *strings.Replacer {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, real := range slices.SortedFunc(maps.Keys(f), longestFirst) {
		pairs = append(pairs, real, f[real])
	}
	return strings.NewReplacer(pairs...)
}

// scrambled keeps only which of a text's characters are digits, small letters and capitals.
func scrambled(text string, seed int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // The result is meant to be public, and the same each time.
	return strings.Map(func(r rune) rune {
		for _, class := range []struct{ first, last rune }{{'0', '9'}, {'a', 'z'}, {'A', 'Z'}} {
			if class.first <= r && r <= class.last {
				return class.first + random.Int32N(class.last-class.first+1)
			}
		}
		return r
	}, text)
}
