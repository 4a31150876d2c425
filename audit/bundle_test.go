package audit_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"pgregory.net/rapid"

	"github.com/reins/reins/audit"
	"github.com/reins/reins/journal"
)

func TestABundleNamesItsRunsTenant(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	s.start(journal.WithTenant(ctx, "acme"), "theirs")
	for _, readable := range []bool{false, true} {
		bundle := s.export(t, "theirs", readable)
		r := must(must(audit.OpenBundle(ctx, bundle, nil)).Report(ctx))
		if r.Tenant != "acme" || r.Bundle.Tenant != "acme" {
			t.Errorf("got %s", asJSON(r))
		}
		_, err := audit.OpenBundle(ctx, bytes.Replace(bundle, []byte(`"acme"`), []byte(`"globex"`), 1), nil)
		wantErr(t, err, "record 1 does not follow")
	}
	if _, _, err := audit.Export(journal.WithTenant(ctx, "globex"), s.journal, "theirs", false); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("another tenant's export gave %v", err)
	}
	if problems := s.problems(t, s.anchor(t)); problems != "" {
		t.Error(problems)
	}
}

func TestABundleGivesTheSameAccountAsItsStore(t *testing.T) {
	s, ids := stocked(t)
	ctx, key := t.Context(), must(audit.ParseKey(audit.KeyOf(s.journal).String()+"\r\n"))
	for _, id := range ids {
		stored := must(audit.Read(ctx, s.journal, id))
		sealed := s.export(t, id, false)
		r := must(must(audit.OpenBundle(ctx, sealed, &key)).Report(ctx))
		if r.Contents == audit.Readable || len(r.History) > 0 || r.Held != stored.Held || !bytes.Equal(r.Records[len(r.Records)-1].Hash, stored.Records[len(stored.Records)-1].Hash) {
			t.Errorf("sealed: %s", asJSON(r))
		}
		if id == "erased" {
			if _, _, err := audit.Export(ctx, s.journal, id, true); !errors.Is(err, journal.ErrErased) || r.Contents != audit.Erased {
				t.Errorf("erased: %v, and %s", err, r.Contents)
			}
			continue
		}
		readable := s.export(t, id, true)
		r = must(must(audit.OpenBundle(ctx, bytes.ReplaceAll(readable, []byte("\n"), []byte("\r\n")), &key)).Report(ctx))
		if r.Bundle = nil; asJSON(r) != asJSON(stored) {
			t.Errorf("got %s\nwant %s", asJSON(r), asJSON(stored))
		}

		// A wrapped key would outlive an erasure, for whoever has the master key.
		dataKey, wrapped := must(s.journal.Extract(ctx, id)).Key[:], must(s.journal.Store().Run(ctx, id)).DataKey
		identity := must(s.journal.Store().Constant(ctx, journal.IdentityName, nil))
		for i, secret := range [][]byte{dataKey, wrapped, identity, s.master[:], []byte("zebra")} {
			holds := func(bundle []byte) bool {
				return slices.ContainsFunc([]string{string(secret), hex.EncodeToString(secret), base64.StdEncoding.EncodeToString(secret)},
					func(s string) bool { return bytes.Contains(bundle, []byte(s)) })
			}
			if holds(sealed) || holds(readable) != (i == 0) {
				t.Errorf("run %s: secret %d is in the wrong bundle", id, i)
			}
		}
	}
}

// resign signs a bundle's lines with a store's key, as a forger with a store would.
func resign(j *journal.Journal, bundle string) []byte {
	text, _, _ := strings.Cut(bundle, "\n\n")
	key, lines := audit.KeyOf(j).String(), strings.Split(text, "\n")
	if len(lines) > 1 {
		lines[1] = "key " + key
	}
	return must(note.Sign(&note.Note{Text: strings.Join(lines, "\n") + "\n"}, forger{must(note.NewVerifier(key)), j}))
}

type forger struct {
	note.Verifier
	j *journal.Journal
}

func (f forger) Sign(text []byte) ([]byte, error) { return f.j.SignStatement(text) }

func TestEachTamperingWithABundleIsNamed(t *testing.T) {
	s, _ := stocked(t)
	key, stranger := audit.KeyOf(s.journal), journal.InMemory()
	starts := func(prefix string) func(string) bool {
		return func(line string) bool { return strings.HasPrefix(line, prefix) }
	}
	for _, id := range []string{"done", "running", "erased"} {
		for _, readable := range slices.Compact([]bool{false, id != "erased"}) {
			original, other := strings.Split(string(s.export(t, id, readable)), "\n"), strings.Split(string(s.export(t, "held", false)), "\n")
			second, last := slices.IndexFunc(original, starts("record 2 ")), len(original)-4
			edited := "record 2 was altered"
			if !readable {
				edited = "record 3 does not follow"
			}
			for name, c := range map[string]struct {
				change func(lines []string) []string
				names  string
			}{
				"edited": {func(l []string) []string { l[second] = l[second][:40] + "01234567" + l[second][48:]; return l }, edited},
				"reordered": {func(l []string) []string {
					l[second], l[second+1] = "record 2"+l[second+1][8:], "record 3"+l[second][8:]
					return l
				}, "record 2 does not follow"},
				"dropped":          {func(l []string) []string { return slices.Delete(l, second, second+1) }, "record 2 is missing"},
				"plain text":       {func(l []string) []string { l[second] = `record 2 {"name":"approved"}`; return l }, "record 2 is not"},
				"from another run": {func(l []string) []string { l[second] = other[slices.IndexFunc(other, starts("record 2 "))]; return l }, "record 2 does not follow"},
				"cut tail":         {func(l []string) []string { return slices.Delete(l, last, last+1) }, " is missing"},
				"cut short":        {func(l []string) []string { return l[:last] }, "cut short"},
				"time":             {func(l []string) []string { l[2] = "time 2020-01-01T00:00:00Z"; return l }, "signature does not match"},
				"pasted":           {func(l []string) []string { l[0] += "  "; return l }, "line 1 ends in white space"},
				"notice":           {func(l []string) []string { l[3] = "contents harmless"; return l }, "line 4"},
				"another signer":   {func(l []string) []string { return append(l[:len(l)-1], "— witness AAAAAAAA") }, "signature does not match"},
			} {
				changed := strings.Join(c.change(slices.Clone(original)), "\n")
				_, err := audit.OpenBundle(t.Context(), []byte(changed), &key)
				if !errors.Is(err, audit.ErrAltered) || !strings.Contains(err.Error(), c.names) {
					t.Errorf("%s, %s, readable %t: %v", name, id, readable, err)
				}
			}
			if _, err := audit.OpenBundle(t.Context(), resign(stranger, strings.Join(original, "\n")), &key); !errors.Is(err, audit.ErrOtherKey) {
				t.Errorf("signed again with another key: %v", err)
			}
		}
	}
}

func TestEveryByteOfABundleIsCovered(t *testing.T) {
	s, _ := stocked(t)
	bundles := [][]byte{s.export(t, "queued", true), s.export(t, "running", false), s.export(t, "erased", false)}
	refused := func(t fataler, changed []byte, at int) {
		if _, err := audit.OpenBundle(context.Background(), changed, nil); err == nil {
			t.Fatalf("a change at byte %d passes:\n%s", at, changed)
		}
	}
	for at := range bundles[1] {
		changed := bytes.Clone(bundles[1])
		changed[at] ^= 1 << (at % 8)
		refused(t, changed, at)
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, bundle := range bundles {
			at := rapid.IntRange(0, len(bundle)-2).Draw(t, "at")
			end := min(at+rapid.IntRange(0, 3).Draw(t, "removed"), len(bundle)-1)
			changed := slices.Concat(bundle[:at], rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "added"), bundle[end:])
			if !bytes.Equal(bytes.TrimSpace(bytes.ReplaceAll(changed, []byte("\r\n"), []byte("\n"))), bytes.TrimSpace(bundle)) {
				refused(t, changed, at)
			}
		}
	})
}

// forge returns a readable bundle of a run that Reins did not write, from a store of its own.
func forge(ctx context.Context, entries ...journal.Entry) []byte {
	j := journal.InMemory()
	w := j.Create(journal.Header{ID: "r", Flow: "f", Version: 1, Created: time.Unix(1, 0)})
	for _, e := range entries {
		w.Add(e, journal.Index{})
		must(w.Commit(ctx))
	}
	x := must(j.Extract(ctx, "r"))
	text := "reins bundle 1\nkey\ntime 2026-03-01T09:00:00Z\ncontents readable: this file carries the run's data key, so whoever has it can read the run\n" +
		`run {"id":"r","flow":"f","version":1,"created":"1970-01-01T00:00:01Z","status":"running","records":` + strconv.Itoa(len(x.Records)) + "}\ndata-key " + hex.EncodeToString(x.Key[:])
	for _, r := range x.Records {
		text += "\nrecord " + strconv.FormatInt(r.Seq, 10) + " " + base64.StdEncoding.EncodeToString(r.Data)
	}
	return resign(j, text)
}

func TestABundleThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	ctx, j := t.Context(), journal.InMemory()
	w := j.Create(journal.Header{ID: "r", Flow: "f"})
	for range 3 {
		w.Add(journal.Entry{Kind: "emitted", Value: make([]byte, 1<<20)}, journal.Index{})
		must(w.Commit(ctx))
	}
	x := must(j.Extract(ctx, "r"))
	check(x.Check(ctx, j.PublicKey(), 4<<20))
	wantErr(t, x.Check(ctx, j.PublicKey(), 2<<20), "larger than the limit of 2 MiB")
}

func TestEntriesThatReinsDoesNotWriteAreRefused(t *testing.T) {
	for _, e := range []journal.Entry{
		{Kind: "request_voted"},
		{Kind: "step_failed"},
		{Kind: "step_finished", Value: []byte(strings.Repeat("[", 20000) + strings.Repeat("]", 20000))},
		{Kind: "step_finished", Detail: []byte("{")},
		{Kind: "call_started", Address: "a#2", Detail: []byte(`{"spend":{"turns":1}}`), Value: []byte(`{"after":"1","cut":{"task":9}}`)},
	} {
		first := journal.Entry{Kind: "call_started", Address: "a#1", Detail: []byte(`{"spend":{"turns":1}}`), Value: []byte(`{"model":"m","new":{"messages":[{"role":"user"}]}}`)}
		r, err := must(audit.OpenBundle(t.Context(), forge(t.Context(), first, e), nil)).Report(t.Context())
		if !errors.Is(err, journal.ErrDamaged) && (err != nil || r.CallsProblem == "") {
			t.Errorf("%s %.40s: %v", e.Kind, e.Value, err)
		}
	}
}

// FuzzBundle also signs its input, which takes it past the signature.
func FuzzBundle(f *testing.F) {
	s, _ := stocked(f)
	for _, id := range []string{"queued", "running"} {
		f.Add(string(s.export(f, id, true)))
	}
	f.Add(string(s.export(f, "erased", false)))
	f.Add(string(s.anchor(f)))
	stranger := journal.InMemory()
	f.Fuzz(func(t *testing.T, text string) {
		inputs := [][]byte{[]byte(text)}
		if strings.HasPrefix(text, "reins ") {
			inputs = append(inputs, resign(stranger, text))
		}
		for _, data := range inputs {
			_, _ = audit.OpenAnchor(data, audit.KeyOf(stranger))
			if b, err := audit.OpenBundle(t.Context(), data, nil); err == nil {
				if r, err := b.Report(t.Context()); err == nil {
					check(r.WriteJSON(io.Discard))
				}
			}
		}
	})
}
