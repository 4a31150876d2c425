package trigger

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reins/reins/server/api"
)

// A Scheme is how a sender proves that a delivery is its own: [Standard], [Stripe],
// [HMAC] or [Bearer].
type Scheme interface {
	// check says what is wrong with the scheme's settings, if anything.
	check() error
	// checkSecret says why a secret cannot be one of the scheme's, without quoting it.
	checkSecret(secret string) error
	// verify fails unless one of the secrets proves the delivery. It calls body only if
	// the headers leave that possible, so a stranger's body is usually never read.
	verify(h http.Header, secrets []string, body func() ([]byte, error)) error
	// deliveryID returns the id of a verified delivery, or "" if it has none but its digest.
	deliveryID(Delivery) string
	// proofHeaders names the headers that hold a signature or a token.
	proofHeaders() []string
}

// unproven returns the answer to a delivery that may not be the sender's.
func unproven(format string, args ...any) error {
	return &api.Problem{Status: http.StatusUnauthorized, Title: "Unauthorized", Code: "bad_signature", Detail: fmt.Sprintf(format, args...)}
}

// mismatch returns the answer to a signature that no secret gives.
func mismatch(header string) error {
	return unproven("%s is missing, or is not that of this body with the webhook's secret", header)
}

// HMAC is a header that holds an HMAC of the body, in hex or base64. The header may
// hold several, with commas or spaces between them.
//
// Only the body is signed, so a delivery is known by its body's digest, unless
// [Webhook.ID] finds an id in the body.
type HMAC struct {
	// Header is required, as in "X-Shopify-Hmac-SHA256".
	Header string
	// Prefix comes before each signature, as in "sha256=".
	Prefix string
	// Algorithm is "sha256", which is the default, "sha512" or "sha1".
	Algorithm string
}

func (s HMAC) hash() func() hash.Hash {
	return map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}[cmp.Or(s.Algorithm, "sha256")]
}

func (s HMAC) check() error {
	switch {
	case s.Header == "":
		return errors.New("name the header that holds the signature")
	case s.hash() == nil:
		return fmt.Errorf("the algorithm %q is not sha256, sha512 or sha1", s.Algorithm)
	}
	return checkHeaderName(s.Header)
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not the name of a header", name)
	}
	return nil
}

func (HMAC) checkSecret(string) error   { return nil }
func (HMAC) deliveryID(Delivery) string { return "" }
func (s HMAC) proofHeaders() []string   { return []string{s.Header} }

func (s HMAC) verify(h http.Header, secrets []string, body func() ([]byte, error)) error {
	return s.verifyAfter("", h, secrets, body)
}

// verifyAfter is verify for a signature of the body with a preamble before it.
func (s HMAC) verifyAfter(preamble string, h http.Header, secrets []string, body func() ([]byte, error)) error {
	signatures := s.signatures(h)
	if len(signatures) == 0 {
		return mismatch(s.Header)
	}
	signed, err := body()
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		mac := hmac.New(s.hash(), []byte(secret))
		mac.Write([]byte(preamble))
		mac.Write(signed)
		want := mac.Sum(nil)
		if slices.ContainsFunc(signatures, func(given []byte) bool { return hmac.Equal(given, want) }) {
			return nil
		}
	}
	return mismatch(s.Header)
}

// signatures returns those in the header that have the prefix and the digest's size.
func (s HMAC) signatures(h http.Header) (all [][]byte) {
	size := s.hash()().Size()
	for _, text := range headerItems(h, s.Header, s.Prefix) {
		if signature := decodeDigest(text, size); signature != nil {
			all = append(all, signature)
		}
	}
	return all
}

// headerItems returns what follows a prefix in each item of a header's list.
func headerItems(h http.Header, name, prefix string) (items []string) {
	// Splitting at the prefix first lets the prefix itself hold a comma or a space.
	list := " " + strings.Join(h.Values(name), " ")
	list = strings.ReplaceAll(list, ",", " ")
	marker := " " + strings.ReplaceAll(prefix, ",", " ")
	for _, rest := range strings.Split(list, marker)[1:] {
		item, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// decodeDigest reads a digest of a size from hex or from any form of base64, or returns
// nil. No setting is needed to tell hex from base64, since their lengths differ.
func decodeDigest(text string, size int) []byte {
	text = strings.TrimRight(text, "=")
	for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString} {
		digest, err := decode(text)
		if err == nil && len(digest) == size {
			return digest
		}
	}
	return nil
}

// Bearer is the secret itself in a header. It signs nothing, so it relies on TLS.
//
// A delivery is known by its header Idempotency-Key or, with none, by its body's digest.
type Bearer struct {
	// Header holds the token alone, as "X-Gitlab-Token" does. By default the token
	// comes as "Authorization: Bearer TOKEN".
	Header string
}

func (s Bearer) header() string { return cmp.Or(s.Header, "Authorization") }

func (s Bearer) check() error           { return checkHeaderName(s.header()) }
func (Bearer) checkSecret(string) error { return nil }
func (s Bearer) proofHeaders() []string { return []string{s.header()} }

func (Bearer) deliveryID(d Delivery) string { return d.Header.Get("Idempotency-Key") }

func (s Bearer) verify(h http.Header, secrets []string, _ func() ([]byte, error)) error {
	token := h.Get(s.header())
	if s.Header == "" {
		kind, rest, _ := strings.Cut(token, " ")
		if !strings.EqualFold(kind, "Bearer") {
			return unproven(`the header "Authorization: Bearer TOKEN" is missing`)
		}
		token = strings.TrimSpace(rest)
	}
	// Comparing digests keeps the time from showing even the secret's length.
	given := sha256.Sum256([]byte(token))
	for _, secret := range secrets {
		want := sha256.Sum256([]byte(secret))
		if subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
			return nil
		}
	}
	return unproven("%s is missing, or does not hold the webhook's token", s.header())
}
