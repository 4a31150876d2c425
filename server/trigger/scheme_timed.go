package trigger

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// This file has the schemes that sign the time of sending with the body.

// defaultTolerance is that of Stripe's libraries and of Standard Webhooks'.
const defaultTolerance = 5 * time.Minute

func checkTolerance(tolerance time.Duration) error {
	if tolerance < 0 {
		return errors.New("the tolerance is negative")
	}
	return nil
}

// checkTimestamp fails unless a header's Unix time is within the tolerance of now.
func checkTimestamp(header, timestamp string, tolerance time.Duration) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return unproven("%s is missing, or has no time in Unix seconds", header)
	}
	tolerance = cmp.Or(tolerance, defaultTolerance)
	now := time.Now()
	if seconds < now.Add(-tolerance).Unix() || seconds > now.Add(tolerance).Unix() {
		return unproven("the time in %s is over %s from this server's; sign the delivery afresh, or check the clocks", header, tolerance)
	}
	return nil
}

// Stripe is the header Stripe-Signature. A delivery is known by its event's id.
type Stripe struct {
	// Tolerance is how far the signed time may be from now: five minutes by default.
	Tolerance time.Duration
}

const stripeHeader = "Stripe-Signature"

func (s Stripe) check() error         { return checkTolerance(s.Tolerance) }
func (Stripe) proofHeaders() []string { return []string{stripeHeader} }

func (Stripe) checkSecret(secret string) error {
	if strings.HasPrefix(secret, "sk_") || strings.HasPrefix(secret, "rk_") || strings.HasPrefix(secret, "pk_") {
		return errors.New("its secret is an API key; use the endpoint's signing secret, which starts with whsec_")
	}
	return nil
}

func (s Stripe) verify(h http.Header, secrets []string, body func() ([]byte, error)) error {
	timestamp := cmp.Or(headerItems(h, stripeHeader, "t=")...)
	if err := checkTimestamp(stripeHeader, timestamp, s.Tolerance); err != nil {
		return err
	}
	// The key is the whole secret, with its whsec_. Only v1 counts, so that no weaker version can stand in for it.
	return HMAC{Header: stripeHeader, Prefix: "v1="}.verifyAfter(timestamp+".", h, secrets, body)
}

func (Stripe) deliveryID(d Delivery) string {
	var event struct {
		ID string `json:"id"`
	}
	_ = json.Unmarshal(d.Body, &event) // A body that is not an event has no id.
	return event.ID
}

// Standard is the scheme of standardwebhooks.com, which Svix's senders use too, under
// headers that start with "svix-". A secret is "whsec_" and base64, or else the public
// key of Ed25519 signatures, which starts with "whpk_". A delivery is known by its
// header webhook-id.
type Standard struct {
	// Tolerance is how far the signed time may be from now: five minutes by default.
	Tolerance time.Duration
}

const (
	publicKeyPrefix = "whpk_"
	// mostSignatures bounds a stranger's demands, since each Ed25519 signature takes a pass over the body.
	mostSignatures = 8
)

// standardHeader returns the header webhook-NAME, or Svix's name for it.
func standardHeader(h http.Header, name string) string {
	return cmp.Or(h.Get("webhook-"+name), h.Get("svix-"+name))
}

func (s Standard) check() error         { return checkTolerance(s.Tolerance) }
func (Standard) proofHeaders() []string { return []string{"webhook-signature", "svix-signature"} }

func (Standard) deliveryID(d Delivery) string { return standardHeader(d.Header, "id") }

func (Standard) checkSecret(secret string) error {
	_, _, err := standardKey(secret)
	return err
}

// standardKey decodes a secret, and reports whether it is a public key.
func standardKey(secret string) (key []byte, public bool, _ error) {
	text, public := strings.CutPrefix(secret, publicKeyPrefix)
	text = strings.TrimPrefix(text, "whsec_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil || len(key) == 0 || public && len(key) != ed25519.PublicKeySize {
		return nil, false, errors.New("its secret is not whsec_ and a key in base64, nor whpk_ and a public key in base64")
	}
	return key, public, nil
}

func (s Standard) verify(h http.Header, secrets []string, body func() ([]byte, error)) error {
	id, timestamp, list := standardHeader(h, "id"), standardHeader(h, "timestamp"), standardHeader(h, "signature")
	signatures := strings.Fields(list)
	switch {
	case id == "" || len(signatures) == 0:
		return unproven("the header webhook-id or webhook-signature is missing")
	case len(signatures) > mostSignatures:
		return unproven("webhook-signature has over %d signatures", mostSignatures)
	case strings.Contains(id, "."):
		// Full stops separate the signed parts, so one signature could pass for another id and body.
		return unproven("webhook-id must not hold a full stop")
	}
	if err := checkTimestamp(standardwebhooks.HeaderWebhookTimestamp, timestamp, s.Tolerance); err != nil {
		return err
	}
	signed, err := body()
	if err != nil {
		return err
	}
	message := standardMessage{id: id, timestamp: timestamp, signatures: signatures, body: signed}
	if !slices.ContainsFunc(secrets, message.isSignedWith) {
		return mismatch(standardwebhooks.HeaderWebhookSignature)
	}
	return nil
}

// A standardMessage is a delivery whose signatures are still to be checked.
type standardMessage struct {
	id, timestamp string
	signatures    []string
	body          []byte
}

func (m standardMessage) isSignedWith(secret string) bool {
	key, public, err := standardKey(secret)
	if err != nil {
		return false
	}
	if public {
		return m.hasEd25519Signature(key)
	}
	h := http.Header{}
	h.Set(standardwebhooks.HeaderWebhookID, m.id)
	h.Set(standardwebhooks.HeaderWebhookTimestamp, m.timestamp)
	h.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(m.signatures, " "))
	verifier, err := standardwebhooks.NewWebhookRaw(key)
	return err == nil && verifier.VerifyIgnoringTimestamp(m.body, h) == nil // The library's tolerance is fixed.
}

// hasEd25519Signature checks the signatures of version v1a, which the library lacks.
func (m standardMessage) hasEd25519Signature(key ed25519.PublicKey) bool {
	signed := slices.Concat([]byte(m.id+"."+m.timestamp+"."), m.body)
	return slices.ContainsFunc(m.signatures, func(item string) bool {
		text, versioned := strings.CutPrefix(item, "v1a,")
		signature := decodeDigest(text, ed25519.SignatureSize)
		return versioned && ed25519.Verify(key, signed, signature)
	})
}
