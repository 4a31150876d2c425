package settings

import (
	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/internal/textfile"
)

// Webhook is one URL that a sender posts to.
type Webhook struct {
	Scheme         string `yaml:"scheme"`
	Secret         string `yaml:"secret"`
	PreviousSecret string `yaml:"previous_secret"`

	// Each of these belongs to some of the schemes.
	Header    string `yaml:"header"`
	Prefix    string `yaml:"prefix"`
	Algorithm string `yaml:"algorithm"`
	Tolerance string `yaml:"tolerance"`

	ID     Template      `yaml:"id"`
	Roles  textfile.List `yaml:"roles"`
	Tenant string        `yaml:"tenant"`
	Routes []Route       `yaml:"routes"`
}

// Route is what some of a webhook's deliveries do.
type Route struct {
	If Template `yaml:"if"`

	Flow  string   `yaml:"flow"`
	Input Template `yaml:"input"`

	Event   string   `yaml:"event"`
	Key     Template `yaml:"key"`
	Payload Template `yaml:"payload"`
	Keep    string   `yaml:"keep"`
}

// A Template is a value that may hold expressions. Its node is not exported, so that
// [File.References] takes no text in it for a secret's reference.
type Template struct{ node *yaml.Node }

// UnmarshalYAML implements [yaml.Unmarshaler].
func (t *Template) UnmarshalYAML(n *yaml.Node) error {
	t.node = n
	return nil
}

// Node returns the value as it is written, or nil if it is not set.
func (t Template) Node() *yaml.Node { return t.node }
