package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/reins/reins/audit"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/internal/words"
)

func (a *app) verifyCommand() *cobra.Command {
	var key, anchor, newAnchor string
	var publicKey bool
	cmd := &cobra.Command{
		Use:   "verify [RUN...] [FILE...]",
		Short: "Check that runs' journals, or exported bundles, are as they were written",
		Long: `Check the seals, chain and signature of some runs, or of all. It names each run
that is damaged and where, and then exits with 1. What has been taken away whole
shows only against an anchor: a signed list of all runs' heads, kept elsewhere.

A FILE is a bundle from "export", and needs no home. It exits with 3 if a bundle
is intact, and neither --key nor the store at hand vouches for the key in it.`,
		Example: a.examples("verify", "verify RUN --json", "verify --public-key > store.pub", "verify run.bundle --key store.pub",
			"verify --anchor monday.anchor --write-anchor tuesday.anchor"),
		Args: takes(0, -1),
	}
	flags := cmd.Flags()
	flags.StringVar(&key, "key", "", keyUsage)
	flags.StringVar(&anchor, "anchor", "", "also check that the store has only grown since this anchor `file`")
	flags.StringVar(&newAnchor, "write-anchor", "", "if all verifies, write an anchor to this `file`, which must not exist")
	flags.BoolVar(&publicKey, "public-key", false, "print the store's public key, and check nothing")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		defer runtime.KeepAlive(make([]byte, headroom))
		anchored := flags.Changed("anchor") || flags.Changed("write-anchor")
		switch {
		case flags.Changed("anchor") && anchor == "" || flags.Changed("write-anchor") && (newAnchor == "" || newAnchor == "-"):
			return usagef("name the anchor's file")
		case flags.Changed("key") && len(args) == 0:
			return usagef("--key goes with a bundle; name its FILE")
		case publicKey && (anchored || len(args) > 0):
			return usagef("--public-key checks nothing, so it goes alone; --key checks a bundle with a key")
		case anchored && len(args) > 0:
			return usagef("an anchor covers the whole store, so it goes with no RUN or FILE")
		case publicKey:
			return a.printPublicKey(ctx)
		case anchored:
			return a.verifyAnchored(ctx, anchor, newAnchor)
		}
		pinned, err := pinnedKey(cmd, key)
		if err != nil {
			return err
		}
		return a.verify(ctx, args, pinned)
	})
	return cmd
}

func (a *app) printPublicKey(ctx context.Context) error {
	h, err := a.host.OpenExisting(ctx)
	if err != nil {
		return err
	}
	if key := audit.KeyOf(h.Store.Journal); a.json {
		a.printJSON(map[string]audit.PublicKey{"public_key": key})
	} else {
		a.printf("%s", key)
	}
	return nil
}

func (a *app) verify(ctx context.Context, args []string, pinned *audit.PublicKey) error {
	var runs []string
	for _, arg := range args {
		if pinned != nil || a.isBundle(ctx, arg) {
			a.verifyBundle(ctx, arg, pinned)
		} else if err := a.find(ctx, arg); hopeless(err) {
			return err
		} else if err != nil {
			a.complain(fmt.Errorf("%w; nor is there such a file", err))
		} else {
			runs = append(runs, arg)
		}
	}
	if len(args) > 0 && len(runs) == 0 {
		return nil
	}
	res, err := a.place().VerifyRuns(ctx, runs, a.printVerdict)
	a.printVerified(res, nil, err == nil)
	return err
}

func (out *printer) printVerdict(v audit.Verdict) {
	if out.json {
		out.printJSON(v)
	} else if !v.OK {
		out.printf("%s", words.OneLine(v.Problem))
	}
}

// printVerified sums a check up, if it was finished.
func (a *app) printVerified(res audit.Result, against *audit.Anchor, finished bool) {
	if res.Failed > 0 {
		a.raise(exitFailed)
	}
	checked := words.Plural(res.Runs-res.Acts, "run")
	if res.Data > 0 {
		checked += fmt.Sprintf(", %d memories and threads,", res.Data)
	}
	if res.Acts > 0 {
		checked += " and " + words.Plural(res.Acts-res.Data, "logged act")
	}
	switch {
	case a.json || !finished:
	case res.Failed > 0:
		a.printf("%d of %s failed to verify.", res.Failed, checked)
	default:
		a.printf("Verified %s with %s in %s.", checked, words.Plural(res.Records, "record"), a.place())
		if res.Erased > 0 {
			a.printf("Erased, and checked by chain, signature and tombstone: %s.", words.Plural(res.Erased, "run"))
		}
		if res.Removed > 0 {
			a.printf("Runs and acts that retention has removed, checked by signed proof: %d.", res.Removed)
		}
		if res.RemovedSince > 0 {
			a.printf("The anchor of %s lists %s. Retention has removed %d of them, and nothing else is missing.", clock(against.Time), words.Plural(against.Runs(), "run"), res.RemovedSince)
		} else if against != nil {
			a.printf("Nothing is missing from the anchor of %s, which lists %s.", clock(against.Time), words.Plural(against.Runs(), "run"))
		}
	}
}

func (a *app) verifyAnchored(ctx context.Context, anchor, newAnchor string) error {
	h, err := a.host.OpenExisting(ctx)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(newAnchor); err == nil {
		return fmt.Errorf("%s exists, and is left as it is; --anchor checks against it, and a new anchor needs a new name", newAnchor)
	}
	o := audit.Options{NewAnchor: newAnchor != "", Each: a.printVerdict}
	if anchor != "" {
		data, err := textfile.Read(anchor, audit.MaxAnchor)
		if err != nil {
			return err
		}
		o.Against, err = audit.OpenAnchor(data, audit.KeyOf(h.Store.Journal))
		if err != nil {
			return fmt.Errorf("%s: %w", anchor, err)
		}
	}
	res, err := h.Store.Verify(ctx, o)
	a.printVerified(res, o.Against, err == nil)
	switch {
	case err != nil || !o.NewAnchor:
		return err
	case res.Anchor == nil:
		return fmt.Errorf("%s is not written, since an anchor vouches for every run", newAnchor)
	}
	if err := writeEvidence(newAnchor, res.Anchor); err != nil {
		return err
	}
	a.sayf("Wrote the anchor %s. Keep it where those who can write to the store cannot.", newAnchor)
	return nil
}

// A bundleVerdict is a line of "verify FILE --json".
type bundleVerdict struct {
	File string `json:"file"`
	*audit.Bundle
	OK      bool   `json:"ok"`     // it is intact, and its key is known from outside it
	Intact  bool   `json:"intact"` // under the key that it carries
	Problem string `json:"problem,omitempty"`
}

func (a *app) verifyBundle(ctx context.Context, path string, pinned *audit.PublicKey) {
	r, trusted, err := a.openBundle(ctx, path, pinned)
	v := bundleVerdict{File: path, OK: trusted, Intact: err == nil}
	if err == nil {
		v.Bundle = r.Bundle
	}
	if err != nil {
		v.Problem = err.Error()
		a.raise(exitFailed)
	} else if !trusted {
		v.Problem = "its origin is not checked: give the store's public key with --key"
		a.raise(exitWaiting)
	}
	switch {
	case a.json:
		a.printJSON(v)
	case err != nil:
		a.printBlock(words.OneLine(v.Problem))
	default:
		lead := path + " holds"
		if trusted {
			lead = "Verified " + path + ":"
		}
		a.printBlock(fmt.Sprintf("%s %s.\n%s\n%s", lead, describeBundle(v.Bundle), describeContents(v.Contents), a.describeTrust(path, v.Bundle, trusted)))
	}
}
