package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins"
	"github.com/reins/reins/flows/kit"
	"github.com/reins/reins/internal/graph"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/search"
)

// A Request says how a flow is to be connected.
type Request struct {
	Purpose  kit.Purpose
	Settings *settings.File
	// Model, if set, takes the place of the one that is named for new runs.
	Model string
	// These are as in [kit.Env].
	Recorded          map[string]string
	Bulk, Send, Polls bool

	home string // If set, it takes the place of the home folder.
}

// A Connection is a flow with the outside world that its settings give it. Its Read,
// Mailbox, Live and Ready are never nil: they are the flow's own, or their defaults.
type Connection struct {
	kit.Setup
	Inputs kit.Inputs
	// Extensions, if set, are those of the inputs in a folder.
	Extensions []string
	Bindings   map[string]string
	Settings   *settings.File
	// Indexes are the folders that it searches.
	Indexes []*search.Folder

	model string          // the one that is named for new runs, or ""
	older []reins.AnyFlow // the earlier versions that a program lists, newest first
}

// Versions returns the flow, and then any earlier versions of it that the program has.
func (c Connection) Versions() []reins.AnyFlow { return append([]reins.AnyFlow{c.Flow}, c.older...) }

// Connect builds a flow that is offered.
func (h *Host) Connect(name string, r Request) (Connection, error) {
	flow, err := h.Flows.Get(name)
	if err != nil {
		return Connection{}, err
	}
	return h.connect(flow, r)
}

// connectBare builds a flow for its graph alone, with no settings, secrets or models.
func (h *Host) connectBare(flow Flow) (Connection, error) {
	return h.connect(flow, Request{Purpose: kit.Continue, Settings: h.Settings.None()})
}

func (h *Host) connect(flow Flow, r Request) (Connection, error) {
	env, err := h.newEnvironment(flow, r)
	if err != nil {
		return Connection{}, err
	}
	conn, err := flow.connect(env)
	if err := cmp.Or(env.fault, err); err != nil {
		return Connection{}, err
	}
	if conn.Flow == nil || conn.Flow.Name() != flow.Name {
		return Connection{}, fmt.Errorf("the kit %q must connect a flow of that name", flow.Name)
	}
	conn.Inputs, conn.Bindings, conn.Settings, conn.Indexes, conn.model = flow.Inputs, env.Bindings, r.Settings, env.indexes, env.namedModel
	conn.setDefaults(env)
	if path := r.Settings.Path(); path != "" {
		conn.Bindings[kit.SettingsBinding] = path
		h.Settings.Remember(r.Settings)
	}
	return conn, nil
}

func (c *Connection) setDefaults(env *environment) {
	flow, ownReady := c.Flow, c.Ready
	c.Ready = func() error {
		if env.unpriced != nil || ownReady == nil {
			return env.unpriced
		}
		return ownReady()
	}
	if c.Live == nil {
		c.Live = func() string { return firstEffect(flow) }
	}
	if c.Mailbox == nil {
		c.Mailbox = func() (kit.Poll, error) { return nil, errors.New("this program's flow of that name reads no mailbox") }
	}
	if c.Read == nil {
		c.Read = func(file kit.Source) (kit.Input, error) {
			value, err := textfile.ToJSON(file.Name, file.Data)
			return kit.Input{Value: value}, err
		}
	}
}

// firstEffect names an effect of a flow, or returns "" if it has none.
func firstEffect(flow reins.AnyFlow) string {
	g, err := graph.Parse(flow.Shape())
	if err != nil {
		return "a shape that cannot be read"
	}
	if effect := g.Find((*graph.Node).HasEffect); effect != nil {
		return fmt.Sprintf("the effect %q", effect.Path())
	}
	return ""
}

// Receive reads an input whose bytes have not been decoded as text.
func (c Connection) Receive(file kit.Source) (kit.Input, error) {
	if c.Inputs.Mail {
		return c.Read(file)
	}
	text, err := textfile.Text(file.Name, file.Data)
	if err != nil {
		return kit.Input{}, err
	}
	file.Data = text
	return c.Read(file)
}

// plainFlow offers all the versions of a program's own flow, which hold their own connections.
func plainFlow(name string, flows []reins.AnyFlow) Flow {
	versions := slices.DeleteFunc(slices.Clone(flows), func(f reins.AnyFlow) bool { return f.Name() != name })
	slices.SortFunc(versions, func(a, b reins.AnyFlow) int { return b.Version() - a.Version() })
	return Flow{Flow: kit.Flow{Name: name}, connect: func(*environment) (Connection, error) {
		return Connection{Setup: kit.Setup{Flow: versions[0]}, older: versions[1:]}, nil
	}}
}

func kitFlow(flow kit.Flow) Flow {
	return Flow{Flow: flow, connect: func(env *environment) (Connection, error) {
		section, err := env.settings.Flows.As(sectionOf(flow), flow.Connect.SettingsType())
		if err != nil {
			return Connection{}, env.Errorf("", "the flow %q cannot read these settings: %v", flow.Name, err)
		}
		setup, err := flow.Connect.Connect(env.Env, section)
		return Connection{Setup: setup}, err
	}}
}
