package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/host/store"
	"github.com/reins/reins/internal/words"
)

func (a *app) restoreCommand() *cobra.Command {
	var o store.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore FILE | --in-place",
		Short: "Put a backup in the store's place, with its unfinished runs parked",
		Long: `Check a backup and make it the store. Every unfinished run is parked until a
person resolves it, since it may have gone further after the backup. The
replaced store is kept aside, and its later erasures, holds and acts, such as
revoked tokens, are carried over. No other process may have the store open.

With PostgreSQL the backup goes into a new database, and --replaced names the one
to carry over from. After a restore by other means, such as a snapshot or a
point-in-time recovery, run this with --in-place before any server starts. After
an upgrade, a move or a failover that kept every write, add --nothing-lost.`,
		Example: a.examples("restore /backups/reins-monday.db", "restore /backups/reins-2025.db --key former.key", "restore --in-place --store env:RECOVERED_URL"),
		Args:    takes(0, 1),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.KeyFile, "key", "", "the `file` with the backup's master key, if that has been rotated since")
	flags.BoolVar(&o.AllowDamaged, "allow-damaged", false, "restore even if some of the backup's runs do not verify")
	inPlace := flags.Bool("in-place", false, "ready a PostgreSQL database that has been restored by other means")
	flags.BoolVar(&o.NothingLost, "nothing-lost", false, "with --in-place, say that the database has every write, and park no run")
	flags.StringVar(&o.Replaced, "replaced", "", "the `URL` of the PostgreSQL database that this one replaces")
	by := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		o.By = by()
		switch {
		case *inPlace == (len(args) > 0):
			return usagef("name a backup's FILE, or give --in-place")
		case o.NothingLost && (!*inPlace || o.Replaced != "" || o.KeyFile != "" || o.AllowDamaged):
			return usagef("--nothing-lost goes with --in-place alone")
		case len(args) > 0:
			o.File, err = a.backupPath(args[0])
		}
		d, databaseErr := a.host.Stores.Database()
		if err := cmp.Or(err, databaseErr); err != nil {
			return err
		}
		if d == nil && (*inPlace || o.Replaced != "") {
			return usagef("--in-place and --replaced go with a PostgreSQL store")
		}
		r, err := a.host.Stores.Restore(ctx, d, o)
		if err == nil {
			a.printRestoration(r, o.NothingLost)
		}
		return err
	})
	return cmd
}

func (a *app) backupPath(file string) (string, error) {
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", fmt.Errorf("%s is a folder; name a file that \"%s backup\" made", file, a.name)
	}
	return filepath.Abs(file)
}

func (out *printer) printRestoration(r store.Restoration, nothingLost bool) {
	if !r.Complete {
		out.sayf("Runs erased and tokens revoked since the backup may be back, and later holds gone: erase, revoke and hold them again.")
	}
	if out.json {
		out.printJSON(r)
		return
	}
	if nothingLost {
		out.printf("Accepted %s as it is. No run was parked.", r.Into)
		return
	}
	out.printf("Restored %s to %s.", words.Plural(r.Runs, "run"), r.Into)
	if r.Carried.Removed > 0 {
		out.printf("Removed %s again, as the replaced store had.", words.Plural(r.Carried.Removed, "run"))
	}
	if c := r.Carried; c.Erased+c.Holds+c.Acts > 0 {
		out.printf("Carried over from the replaced store: %s, %s and %s.", words.Plural(c.Erased, "erasure"), words.Plural(c.Holds, "changed hold"), words.Plural(c.Acts, "act"))
	}
	if r.Carried.Memories > 0 {
		out.printf("Carried over %s written since the backup.", words.Plural(r.Carried.Memories, "memory item"))
	}
	if r.Carried.Lost > 0 {
		out.printf("Lost %s begun since the backup: the same input would be acted on again.", words.Plural(r.Carried.Lost, "run"))
	}
	if r.Parked > 0 {
		out.printf("Parked %s. Find out what each did after the backup, then \"%[2]s resolve RUN --retry | --fail\"; \"%[2]s runs --status parked\" lists them.",
			words.Plural(r.Parked, "unfinished run"), out.name)
	}
	if r.Carried.LostHeld > 0 {
		out.printf("Keep the replaced store, %s: it has the only copy of %s on legal hold.", r.Replaced, words.Plural(r.Carried.LostHeld, "run"))
	} else if r.Replaced != "" {
		out.printf("The replaced store is %s. Erasures do not reach it, so delete it when you are done with it.", r.Replaced)
	}
}
