package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/internal/textfile"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Make, list and revoke the tokens that prove who someone is",
		Example: a.examples("token create ana --role operator", "token list"),
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return usagef("say create, list, revoke or signout") },
	}
	cmd.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand(), a.signOutCommand())
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE...",
		Short: "Make a token for a person, and print it once",
		Long: `Make a token for a person, and print it once: only its hash is stored. Tokens
with one name are one person. Use it as REINS_TOKEN, or with --token.

With --tenant, the token reaches only that tenant's runs. Without, it reaches all.`,
		Example: a.examples("token create ana --role release-manager --expires 90d", "token create ida --role operator --tenant acme"),
		Args:    takes(1, 1),
	}
	roles := cmd.Flags().StringSlice("role", nil, "a `role` that it carries; repeat it for more")
	expires := cmd.Flags().String("expires", "", "how long it lasts, as a `duration` such as 12h or 90d; by default until it is revoked")
	decision := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		t := access.Token{Name: args[0], Roles: *roles}
		if *expires != "" {
			life, err := textfile.ParseDuration(*expires)
			if err != nil {
				return usagef("--expires: %v", err)
			}
			t.Expires = time.Now().Add(life).UTC().Truncate(time.Second)
		}
		h, err := a.host.Open(ctx, true)
		if err != nil {
			return err
		}
		t, secret, err := access.Create(ctx, h.Engine, t, decision())
		switch {
		case err != nil:
			return err
		case a.json:
			a.printJSON(struct {
				access.Token
				Secret string `json:"token"`
			}{t, secret})
		default:
			a.sayf("Token %s of %s has the roles [%s]. It is shown only now.", t.ID, t.Name+ofTenant(t.Tenant), strings.Join(t.Roles, " "))
			a.printf("%s", secret)
		}
		return nil
	})
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tokens that have been made", Example: a.examples("token list"), Args: takes(0, 0),
		RunE: a.action(func(ctx context.Context, _ []string) error {
			h, err := a.host.Open(ctx, false)
			if err != nil {
				return err
			}
			all, err := access.List(ctx, h.Engine)
			a.printTokens(all)
			return err
		}),
	}
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke NAME|ID", Short: "Revoke one token, or all of a person's",
		Example: a.examples(`token revoke ana --reason "left the team"`), Args: takes(1, 1),
	}
	decision := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		h, err := a.host.Open(ctx, false)
		if err != nil {
			return err
		}
		revoked, err := access.Revoke(ctx, h.Engine, args[0], decision())
		if len(revoked) > 0 {
			a.printTokens(revoked)
		}
		return err
	})
	return cmd
}

func (a *app) signOutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "signout NAME", Short: "End a person's sessions in the console, however they signed in",
		Example: a.examples("token signout admin"), Args: takes(1, 1),
	}
	decision := a.deciding(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		h, err := a.host.Open(ctx, true)
		if err == nil {
			err = access.SignOut(ctx, h.Engine, args[0], decision())
		}
		if err == nil {
			a.sayf("Any session of %s has ended.", args[0]+ofTenant(reins.TenantOf(ctx)))
		}
		return err
	})
	return cmd
}

func (out *printer) printTokens(tokens []access.Token) {
	rows := [][]string{{"ID", "NAME", "ROLES", "CREATED", "STATE", "TENANT"}}
	for _, t := range tokens {
		state := "in force"
		switch {
		case out.json:
			out.printJSON(t)
		case !t.Revoked.IsZero():
			state = "revoked " + clock(t.Revoked)
		case t.Valid() != nil:
			state = "expired " + clock(t.Expires)
		case !t.Expires.IsZero():
			state = fmt.Sprint("until ", clock(t.Expires))
		}
		rows = append(rows, []string{t.ID, t.Name, strings.Join(t.Roles, ","), clock(t.Created), state, t.Tenant})
	}
	if !out.json {
		out.printTable(withoutUnusedTenants(rows))
	}
}
