package trigger

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/jsonscan"
	"github.com/reins/reins/internal/plainjson"
)

// A Delivery is a request to a [Webhook] that has been verified.
type Delivery struct {
	// Body is JSON, whatever was sent. A form is an object of texts, in which a field that
	// is repeated or is named like "tags[]" is a list. A form whose only field is "payload"
	// is the JSON in that field. Any other text is a string.
	Body json.RawMessage
	// Header lacks the signature, the token and cookies. No scheme signs all of it, so
	// whoever has seen a delivery could send the same body with other headers.
	Header http.Header
}

// newDelivery reads a verified request, whose payload is from [unwrapped].
func newDelivery(h http.Header, payload []byte, scheme Scheme) (Delivery, error) {
	h = h.Clone()
	for _, name := range append(scheme.proofHeaders(), "Authorization", "Proxy-Authorization", "Cookie") {
		h.Del(name)
	}
	body, err := asJSON(payload, h.Get("Content-Type"))
	return Delivery{Body: body, Header: h}, err
}

// unwrapped returns the JSON in a form that has only the field "payload", as GitHub can
// send, and any other body as it is. The content type has no say, since it is not signed
// and the result's digest may be the delivery's id.
func unwrapped(body []byte) []byte {
	if !bytes.HasPrefix(body, []byte("payload=")) {
		return body
	}
	form, err := url.ParseQuery(string(body))
	payload := []byte(form.Get("payload"))
	if err != nil || len(form) > 1 || !json.Valid(payload) {
		return body
	}
	return payload
}

// asJSON takes JSON under any content type, since many senders mislabel it.
func asJSON(payload []byte, contentType string) (json.RawMessage, error) {
	payload = bytes.TrimPrefix(payload, []byte("\uFEFF"))
	mediaType, _, _ := mime.ParseMediaType(contentType) // A type that cannot be read counts as none.
	switch {
	case !utf8.Valid(payload):
		return nil, reins.Errorf(reins.ErrInvalid, "the body is not UTF-8 text")
	case json.Valid(payload):
		return payload, nil
	case len(payload) == 0:
		return json.RawMessage("null"), nil
	case strings.HasSuffix(mediaType, "json") || jsonscan.Opens(payload, '{'):
		return nil, reins.Errorf(reins.ErrInvalid, "the body is not JSON: %v", json.Unmarshal(payload, new(json.RawMessage)))
	case mediaType == "application/x-www-form-urlencoded":
		return formAsJSON(string(payload))
	}
	return plainjson.Marshal(string(payload))
}

func formAsJSON(text string) (json.RawMessage, error) {
	form, err := url.ParseQuery(text)
	if err != nil {
		return nil, reins.Errorf(reins.ErrInvalid, "the body is not a form: %v", err)
	}
	fields := map[string]any{}
	for name, values := range form {
		fields[name] = values
		if len(values) == 1 && !strings.HasSuffix(name, "[]") {
			fields[name] = values[0]
		}
	}
	return plainjson.Marshal(fields)
}
