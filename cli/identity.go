package cli

import (
	"cmp"
	"fmt"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
)

// deciding adds the flags that say who decides and why, and returns the decision.
func (a *app) deciding(cmd *cobra.Command) func() reins.Decision {
	cmd.Flags().String("as", "", "your `name`, recorded as unauthenticated beside the system's user")
	reason := cmd.Flags().String("reason", "", "the `text` to record as your reason")
	cmd.Flags().String("token", "", "the `token` that proves who you are, or env:, file: or vault: and where it is (or REINS_TOKEN)")
	return func() reins.Decision {
		d := a.identity
		d.Reason = *reason
		return d
	}
}

// decides reports whether a command has the flags of [app.deciding].
func decides(cmd *cobra.Command) bool { return cmd.Flags().Lookup("as") != nil }

// givenToken returns the token, or the reference to one, that a command was given.
func (a *app) givenToken(cmd *cobra.Command) string {
	flag, _ := cmd.Flags().GetString("token")
	return cmp.Or(flag, a.options.Getenv("REINS_TOKEN"))
}

func (a *app) tokenSecret(given string) (string, error) {
	if !strings.Contains(given, ":") {
		return given, nil
	}
	return a.host.Settings.None().Secret("the token", given)
}

func sameHolder(holder, as string) error {
	if as != "" && !strings.EqualFold(as, holder) {
		return fmt.Errorf("the token is %s's, and --as says %s", holder, as)
	}
	return nil
}

// systemUser returns the name of the account that runs this process, or "" if it has none.
func systemUser() string {
	u, err := user.Current()
	if err != nil {
		return ""
	}
	return u.Username
}

// identify connects to the server, if one is named. Otherwise it finds out who is
// deciding, and checks their token if they have given one.
func (a *app) identify(cmd *cobra.Command) error {
	as, _ := cmd.Flags().GetString("as")
	switch {
	case a.remote != nil:
		return a.connectServer(cmd.Context(), as)
	case !decides(cmd):
		return nil
	case a.givenToken(cmd) == "":
		a.identity, a.tokenHint = reins.Decision{By: as, Account: systemUser()}, true
		return nil
	}
	secret, err := a.tokenSecret(a.givenToken(cmd))
	if err != nil {
		return err
	}
	token, err := a.host.Authenticate(cmd.Context(), secret)
	if err != nil {
		return err
	}
	a.identity = token.Decision()
	a.identity.Account = systemUser()
	return cmp.Or(sameHolder(token.Name, as), a.keepToTenantOf(cmd, a.identity))
}
