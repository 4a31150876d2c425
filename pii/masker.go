package pii

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A Masker replaces personal data with tokens, and remembers them. The same calls
// in the same order give the same tokens. It is not safe for concurrent use.
type Masker struct {
	detector   Detector
	table      Table
	tokens     map[string]string // It maps each token to its value.
	counts     map[Type]int      // It holds the highest number in use for each type.
	values     map[identity]*value
	ids, names trie
	verbatim   trie // It matches bytes, since punctuation is part of a secret or an address.
}

// An identity is what all spellings of a value share.
type identity struct {
	kind Type
	key  string
}

// A value is one piece of personal data, however it is spelt.
type value struct {
	identity
	text    string // The value is restored as this text.
	token   string // It is set once the value has been masked.
	country string // A phone number has this once a spelling has given it.
	common  bool   // The name is also a word.
	guessed bool   // No header or label gave the name, so it is left alone in code.
}

// Masker returns a masker that continues a table, or starts one from nil. It
// masks the table's values, and the parts of its names. What an earlier masker
// was told of and never met is not in the table, so call [Masker.Know] again.
func (d Detector) Masker(known Table) *Masker {
	m := &Masker{detector: d, table: slices.Clone(known), tokens: known.byToken(), counts: map[Type]int{}, values: map[identity]*value{}}
	for _, e := range known {
		n, _ := strconv.Atoi(strings.TrimSuffix(e.Token[strings.LastIndexByte(e.Token, '_')+1:], "]"))
		m.counts[e.Type] = max(m.counts[e.Type], n)
		m.learn(e.Type, e.Value).token = e.Token
	}
	return m
}

// Know tells the masker of values from a header or a record. They are masked
// wherever they appear, are restored as they are spelt here, and enter the table
// when they are met.
//
// A name is masked whole, in either order, and by its parts, in any case and with
// or without accents. A part has a token of its own. One that is also a common
// word, such as Will or May, is masked where it is used as a name. Titles, and
// roles such as Support, are not names, nor are the ordinary words in a company's.
func (m *Masker) Know(t Type, values ...string) {
	for _, text := range values {
		if t == Name && strings.Contains(text, "@") { // A display name is often the address.
			for _, s := range findEmails(nil, text) {
				m.learn(Email, text[s.Start:s.End])
			}
			text = text[:localStart(text[:strings.IndexByte(text, '@')])]
		}
		m.learn(t, text)
	}
}

// Recall is [Masker.Know] for a value that another masker has hidden under a token, which gives its type.
func (m *Masker) Recall(token, value string) {
	kind := typeNamed(fold(strings.TrimRight(token, "]0123456789"), " "))
	if kind != "" && kind != Literal {
		m.Know(kind, value)
	}
}

// learn returns the value of a spelling, and indexes it so that its repeats are found.
func (m *Masker) learn(t Type, text string) *value {
	before := len(m.values)
	if t == Name {
		return m.learnName(text, false)
	}
	v := m.value(t, text)
	if t == Literal || len(m.values) == before {
		return v
	}
	if t.isVerbatim() && len(v.text) >= 3 && len(v.text) <= maxVerbatim {
		m.verbatim.add(v.text, v)
	}
	if key := fold(v.text, ""); len(key) >= 3 && t != Secret {
		if t == Email || t == IP {
			m.names.add(fold(v.text, " "), v) // The breaks between its words matter.
			return v
		}
		m.ids.add(key, v)
		if len(v.key) >= 3 {
			m.ids.add(v.key, v)
		}
		if t == Phone {
			m.ids.add("0"+v.key, v)
		}
	}
	return v
}

// learnName is [Masker.learn] for a name, which may be a guess.
func (m *Masker) learnName(text string, guessed bool) *value {
	known := m.values[identity{kind: Name, key: fold(text, " ")}]
	if known == nil || known.guessed && !guessed {
		m.knowName(text, guessed)
	}
	if v, end := m.names.longest(text, 0, true); v != nil && end == len(text) {
		return v
	}
	return m.value(Name, text)
}

// isVerbatim reports whether values of the type keep their spaces and punctuation.
func (t Type) isVerbatim() bool {
	return t == Secret || t == Address || t == BirthDate || t == Personal
}

func (m *Masker) value(t Type, text string) *value {
	if t != Literal && !t.isVerbatim() {
		text = strings.Join(strings.Fields(strings.ReplaceAll(text, "\n>", "\n")), " ")
	}
	id, country := identity{kind: t, key: text}, ""
	switch t {
	case Literal, Secret:
	case Name:
		id.key = fold(text, " ")
	case Email:
		for range 2 {
			if plain, err := url.PathUnescape(text); err == nil && !strings.Contains(text, "@") {
				text = strings.ToValidUTF8(plain, "\uFFFD")
			}
		}
		id.key = strings.ToLower(text)
	case IP:
		if address, err := netip.ParseAddr(text); err == nil {
			id.key = address.String()
		}
	case Phone:
		text = strings.Replace(text, "%2B", "+", 1)
		country, id.key = splitPhone(text)
		if v := m.values[id]; v != nil && country != "" {
			if v.country == "" {
				v.country = country
			} else if v.country != country {
				id.key = "+" + country + id.key
			}
		}
	case Order:
		id.key = fold(withoutOrderPrefix(text), "")
	default:
		id.key = fold(text, "")
	}
	if id.key == "" {
		id.key = text
	}
	v := m.values[id]
	if v == nil {
		v = &value{identity: id, text: text, country: country}
		m.values[id] = v
	}
	return v
}

// Mask returns text with a token, such as [EMAIL_1], for each value that the
// detector finds in it and each that the masker knows or has masked. A value has
// one token however it is spelt, and is restored as it was first.
//
// What already looks like a token or a placeholder becomes a [Literal], so that
// nobody can forge a token or have one read out. So mask a text only once.
func (m *Masker) Mask(text string) string {
	text, marked := Unmark(text)
	spans, guessed := m.detector.find(text)
	values := make(map[Span]*value, len(spans))
	for _, s := range spans {
		// Digits that a label has shown to be an id do not become a phone number.
		if v, end := m.ids.longest(text, s.Start, false); s.Type == Phone && end == s.End {
			values[s] = v
		} else {
			values[s] = m.learn(s.Type, text[s.Start:s.End])
		}
	}
	for _, s := range append(guessed, marked...) {
		spans = append(spans, s)
		if s.Type == Name {
			values[s] = m.learnName(text[s.Start:s.End], true)
		} else {
			values[s] = m.learn(s.Type, text[s.Start:s.End])
		}
	}
	for _, r := range m.repeats(text) {
		spans = append(spans, r.Span)
		values[r.Span] = cmp.Or(values[r.Span], r.value)
	}
	var out strings.Builder
	out.Grow(len(text) + 32)
	end := 0
	for _, s := range disjoint(spans) {
		v := values[s]
		if v == nil { // This is the tail of a span that another overlaps.
			v = m.value(Literal, text[s.Start:s.End])
		}
		m.writePlain(&out, text[end:s.Start])
		out.WriteString(m.token(v))
		end = s.End
	}
	m.writePlain(&out, text[end:])
	return out.String()
}

func (m *Masker) writePlain(out *strings.Builder, text string) {
	end := 0
	for p := range placeholders(text) {
		out.WriteString(text[end:p.start])
		out.WriteString(m.token(m.value(Literal, text[p.start:p.end])))
		end = p.end
	}
	out.WriteString(text[end:])
}

func (m *Masker) token(v *value) string {
	if v.token == "" {
		m.counts[v.kind]++
		v.token = "[" + string(v.kind) + "_" + strconv.Itoa(m.counts[v.kind]) + "]"
		v.text = strings.Clone(v.text) // The copy lets the whole text be freed.
		m.table = append(m.table, Entry{Token: v.token, Type: v.kind, Value: v.text})
		m.tokens[v.token] = v.text
	}
	return v.token
}

// Reveals reports whether text has a value that the masker knows or has masked.
func (m *Masker) Reveals(text string) bool { return len(m.repeats(text)) > 0 }

// Restore is [Table.Restore] for the masker's table.
func (m *Masker) Restore(text string) (string, error) { return restore(text, m.tokens) }

// Table returns a copy of the tokens so far, in the order that they were made.
func (m *Masker) Table() Table { return slices.Clone(m.table) }
