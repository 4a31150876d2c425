package agent

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reins/reins/agent/guard"
)

const (
	placeholderPrefix = "[redacted-"
	// shortestRepeat is the length from which a credential that has been found once is
	// hidden wherever else it is. A shorter one may well be a word or a number too.
	shortestRepeat = 8
)

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[redacted-[a-z]{8}\]`) })

// credentials hides the keys, tokens and passwords in one conversation, and puts
// them back where its model copies their placeholders. A nil one hides nothing.
//
// A placeholder depends on the credential alone, and not on what was seen before it,
// so recovery finds the same ones whatever else has changed.
type credentials struct {
	salt    string            // The salt keeps a placeholder from giving a weak password away.
	values  map[string]string // It maps each placeholder to its credential.
	repeats *strings.Replacer // It hides those values wherever they recur, and is nil at first.
	short   *strings.Replacer // It hides the values that are too short for repeats, and is nil with it.
}

// hide returns a text with a placeholder for each credential.
func (c *credentials) hide(text string) string {
	if c == nil {
		return text
	}
	if strings.Contains(text, placeholderPrefix) {
		// What only looks like a placeholder must not be given a credential's value on its way back.
		text = placeholderPattern().ReplaceAllStringFunc(text, c.placeholder)
	}
	if spans := guard.Credentials(text); spans != nil {
		text = c.replace(text, spans)
	}
	if c.repeats != nil {
		return c.repeats.Replace(text)
	}
	return text
}

func (c *credentials) replace(text string, spans []guard.Span) string {
	isJSON := json.Valid([]byte(text))
	known := len(c.values)
	var out strings.Builder
	end := 0
	for _, span := range spans {
		value := text[span.Start:span.End]
		if isJSON {
			_ = json.Unmarshal([]byte(`"`+value+`"`), &value) // It stays as it is if it is no part of a string.
		}
		out.WriteString(text[end:span.Start])
		out.WriteString(c.placeholder(value))
		end = span.End
	}
	out.WriteString(text[end:])

	if len(c.values) > known {
		c.indexRepeats()
	}
	return out.String()
}

// indexRepeats has the known credentials hidden wherever they recur.
func (c *credentials) indexRepeats() {
	// The longest come first, so that none is left in part.
	longestFirst := func(a, b string) int {
		return cmp.Or(len(c.values[b])-len(c.values[a]), strings.Compare(a, b))
	}
	var pairs, short []string
	for _, placeholder := range slices.SortedFunc(maps.Keys(c.values), longestFirst) {
		if value := c.values[placeholder]; len(value) >= shortestRepeat {
			pairs = append(pairs, value, placeholder)
		} else if value != "" {
			short = append(short, value, placeholder)
		}
		short = append(short, placeholder, placeholder) // A short value may be a part of one.
	}
	c.repeats, c.short = strings.NewReplacer(pairs...), strings.NewReplacer(short...)
}

// hideRestored is [credentials.hide] for a text that a model wrote in an earlier turn. Even
// a short credential in it was a placeholder then, and has no label now.
func (c *credentials) hideRestored(text string) string {
	text = c.hide(text)
	if c == nil || c.short == nil {
		return text
	}
	return c.short.Replace(text)
}

func (c *credentials) placeholder(value string) string {
	mac := hmac.New(sha256.New, []byte(c.salt))
	mac.Write([]byte(value))
	// The name has only letters, since other maskers take digits for personal data.
	name := mac.Sum(nil)[:8]
	for i := range name {
		name[i] = 'a' + name[i]%26
	}
	placeholder := placeholderPrefix + string(name) + "]"
	if c.values == nil {
		c.values = map[string]string{}
	}
	c.values[placeholder] = value
	return placeholder
}

// restore puts the credentials back in a model's JSON. It fails on a placeholder that
// it does not know, which would otherwise be taken for a value.
func (c *credentials) restore(text string) (_ string, err error) {
	if c == nil || !strings.Contains(text, placeholderPrefix) {
		return text, nil
	}
	text = rewriteJSON(text, "", func(_, piece string) string {
		if err == nil {
			piece, err = c.restoreText(piece)
		}
		return piece
	})
	return text, err
}

// restoreText is [credentials.restore] for a text that is no JSON.
func (c *credentials) restoreText(text string) (_ string, err error) {
	if c == nil || !strings.Contains(text, placeholderPrefix) {
		return text, nil
	}
	text = placeholderPattern().ReplaceAllStringFunc(text, func(placeholder string) string {
		value, known := c.values[placeholder]
		if !known {
			err = fmt.Errorf("%s stands for nothing in this conversation", placeholder)
		}
		return value
	})
	return text, err
}
