package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/host/serve"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [FLOW_FILE | FOLDER]...",
		Short: "Serve the console and the HTTP API, and keep runs going",
		Long: `Serve the console and the HTTP API until interrupted. The server resumes
unfinished runs, fires timers and the triggers in the settings, and does the
periodic work. On SIGTERM it lets the runs in progress pause or end, and exits.

It also offers the flows in the files given, and in each *.flow.yaml of a folder,
as they are when it starts.

With --store, any number of servers share one PostgreSQL database and its runs.

Every request needs a token or a sign-in. Until there is a token, each start
prints a link that signs one browser in.`,
		Example: a.examples("serve", "serve flows/", "serve --listen 127.0.0.1:0 --json", "serve --config prod.yaml", "serve --store postgres://reins@db.example.com/reins"),
		Args:    takes(0, -1),
	}
	listen := cmd.Flags().String("listen", "", "the `address` to serve on (or server.listen; by default "+serve.DefaultListen+")")
	cmd.RunE = a.action(func(ctx context.Context, flows []string) error {
		if err := a.host.Flows.Need(flows...); err != nil {
			return err
		}
		return serve.HTTP(ctx, a.host, *listen, a.greet)
	})
	return cmd
}

func (out *printer) greet(g serve.Greeting) {
	if out.json {
		out.printJSON(g)
		return
	}
	out.printf("Serving %s (listening on %s) until interrupted.", g.URL, g.Listen)
	if g.SignIn != "" {
		out.printf("\nSign in as admin with this link, which works once, within an hour:\n  %s\n\n"+
			"Then give each person and program a token. Once there is one, no link is printed.\n  %s token create NAME --role operator", g.SignIn, out.name)
	}
}

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp [FLOW_FILE | FOLDER]...",
		Short: "Offer the flows as MCP tools on standard input and output",
		Long: `Offer each flow as a tool to the MCP client that has started this command. It
uses the home and the settings as "serve" does, but listens on no port, and fires
no triggers. When its input ends, it lets the runs in progress pause or end, and
exits.

The client can start, follow and cancel runs. It cannot decide an approval.`,
		Example: a.examples("mcp", "mcp --config /srv/shop/reins.yaml"),
		Args:    takes(0, -1),
		RunE: a.action(func(ctx context.Context, flows []string) error {
			if err := a.host.Flows.Need(flows...); err != nil {
				return err
			}
			protocol := a.stdout
			a.stdout, os.Stdout = a.stderr, os.Stderr // What a step prints must not pass for the protocol.
			return serve.MCP(ctx, a.host, reins.Decision{Account: systemUser(), Tenant: a.tenant}, a.stdin, protocol)
		}),
	}
}
