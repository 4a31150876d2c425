package flowfile

import (
	"errors"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/model"
)

// These types are the format: files are decoded into them, and its JSON Schema is
// made from them. A yaml.Node is a template, unless its tag says is:"type" or
// is:"expression", and has the Kind 0 if it is absent.

type fileSpec struct {
	Self     yaml.Node              `yaml:"-,self"`
	Schema   scalar                 `yaml:"$schema" doc:"For editors"`
	Name     scalar                 `yaml:"name" need:"" doc:"Names the flow and its runs"`
	Version  count                  `yaml:"version" doc:"1 by default"`
	About    string                 `yaml:"about" doc:"What it does, for people and for agents that call it"`
	Types    map[string]yaml.Node   `yaml:"types" is:"type" doc:"Named types; each may use those before it"`
	Input    yaml.Node              `yaml:"input" is:"type" need:"" doc:"The type of a run's input"`
	Unique   *uniqueSpec            `yaml:"unique" doc:"Names the work of an input; while a run holds the name, no other starts"`
	Limit    *limitSpec             `yaml:"limit" doc:"How many of its runs go on at once, and how fast they start"`
	WhenBusy scalar                 `yaml:"when_busy" enum:"queue refuse interrupt" doc:"What a new turn does while an earlier one of its thread is at work; queue by default"`
	Secrets  map[string]scalar      `yaml:"secrets" doc:"Where each is: env:NAME, file:PATH or vault:PATH#FIELD"`
	Servers  map[string]serverSpec  `yaml:"servers" doc:"MCP servers"`
	Steps    []stepSpec             `yaml:"steps" need:""`
	Outcomes map[string]outcomeSpec `yaml:"outcomes" doc:"How a run can end; by default just done"`
	Rules    []ruleSpec             `yaml:"rules" doc:"Proved over every route when the file loads"`
}

type uniqueSpec struct {
	Self yaml.Node `yaml:"-,self"`
	Name yaml.Node `yaml:"name,shorthand" need:"" doc:"A text that depends on the input"`
	For  duration  `yaml:"for" doc:"The name expires this long after its run started, once that has ended; by default never"`
}

type outcomeSpec struct {
	Negative *bool      `yaml:"negative" doc:"It must not read as success; true by default if only routes under on lead to it, or for a name such as rejected"`
	Steps    []stepSpec `yaml:"steps" doc:"Run on every route to it"`
	Output   yaml.Node  `yaml:"output" doc:"By default the latest result"`
}

type ruleSpec struct {
	Self      yaml.Node     `yaml:"-,self"`
	Step      scalar        `yaml:"step" need:""`
	OnlyAfter textfile.List `yaml:"only_after" doc:"One of these steps or arms comes first"`
	NeverWith scalar        `yaml:"never_with" doc:"No run starts both"`
	NeverFrom scalar        `yaml:"never_after" doc:"No route leads from this step or arm to it"`
}

type serverSpec struct {
	Self    yaml.Node         `yaml:"-,self"`
	Command []scalar          `yaml:"command" doc:"A program and its arguments"`
	Env     map[string]scalar `yaml:"env"`
	URL     scalar            `yaml:"url" doc:"A streamable HTTP endpoint"`
	Headers map[string]scalar `yaml:"headers"`
}

// An actionSpec is one piece of work: a step's, a tool's, an undo's or that of a part of a pattern.
type actionSpec struct {
	Set     yaml.Node    `yaml:"set" doc:"Work out a value"`
	HTTP    *httpSpec    `yaml:"http" doc:"Make an HTTP request"`
	Command *commandSpec `yaml:"command" doc:"Run a program, with no shell"`
	MCP     *mcpSpec     `yaml:"mcp" doc:"Call a tool of an MCP server"`
	A2A     *a2aSpec     `yaml:"a2a" doc:"Send a message to a remote agent"`
	Memory  *memorySpec  `yaml:"memory" doc:"Put, get, search or forget in a person's memory"`
	Ask     *askSpec     `yaml:"ask" doc:"Ask a model for prose or a typed answer"`
	Agent   *agentSpec   `yaml:"agent" doc:"Have a model work with tools"`
	Go      scalar       `yaml:"go" doc:"Run a step that the program has registered"`

	With    yaml.Node  `yaml:"with" doc:"What it is given; by default the latest result"`
	Returns yaml.Node  `yaml:"returns" is:"type" doc:"The type of its result"`
	Kind    scalar     `yaml:"kind" enum:"pure read idempotent once" doc:"What running it again would do"`
	Retry   *retrySpec `yaml:"retry"`
	Timeout duration   `yaml:"timeout" doc:"For each attempt"`

	Reconcile *reconcileSpec `yaml:"reconcile" doc:"How to find out whether a once-only request took effect"`
}

type stepSpec struct {
	Self yaml.Node `yaml:"-,self"`
	Word scalar    `yaml:"-,shorthand" enum:"rejoin"`
	Name scalar    `yaml:"name"`
	As   scalar    `yaml:"as" doc:"The variable for its result; by default its name, with _ for -"`

	actionSpec `yaml:",inline"`
	MaxAge     duration         `yaml:"max_age" doc:"No effect starts on an older result"`
	Limit      *limitSpec       `yaml:"limit" doc:"How many attempts at it, over all runs, go on at once, and how fast they start"`
	Undo       *undoSpec        `yaml:"undo" doc:"Takes the effect back if the run fails or is cancelled"`
	On         map[string]route `yaml:"on" doc:"Where its other arms lead: to an outcome, or through steps"`

	Approve  *requestSpec `yaml:"approve" doc:"Wait for a person's yes or no"`
	Request  *requestSpec `yaml:"request" doc:"Wait for a typed answer"`
	Wait     *waitSpec    `yaml:"wait" doc:"Wait for an event from outside, such as a webhook"`
	Sleep    *sleepSpec   `yaml:"sleep" doc:"A durable timer"`
	Switch   []armSpec    `yaml:"switch" doc:"Take the first arm whose condition holds"`
	Parallel []branch     `yaml:"parallel" doc:"Run branches at once, and wait for all"`
	Race     contenders   `yaml:"race" doc:"Run named contenders at once, and go on with the first to finish"`
	Map      *mapSpec     `yaml:"map" doc:"Run steps for each item of a list"`
	Loop     *loopSpec    `yaml:"loop" doc:"Run steps until a condition holds"`
	Flow     scalar       `yaml:"flow" doc:"Run another file within this run"`
	Child    *childSpec   `yaml:"child" doc:"Start another file as a run of its own"`
	Say      *saySpec     `yaml:"say" doc:"Answer in the run's thread, with no model"`
	Publish  yaml.Node    `yaml:"publish" doc:"Make a value the run's present state, which callers can read"`
	Finalize bool         `yaml:"finalize" doc:"Let the effects so far stand, even if the run later fails or is cancelled"`
	Renew    yaml.Node    `yaml:"renew" doc:"Go on in a fresh journal, with this input"`
	End      scalar       `yaml:"end" doc:"End on an outcome; with sets variables for it"`
	Fail     *failSpec    `yaml:"fail" doc:"Fail the run"`

	patternSpecs `yaml:",inline"`
}

type undoSpec struct {
	Self       yaml.Node `yaml:"-,self"`
	actionSpec `yaml:",inline"`
}

type retrySpec struct {
	Attempts count    `yaml:"attempts,shorthand" doc:"In all"`
	Delay    duration `yaml:"delay" doc:"Before the second; it then doubles"`
	MaxDelay duration `yaml:"max_delay"`
	Patience duration `yaml:"patience" doc:"How long an outage or a rate limit is waited out"`
}

type httpSpec struct {
	Method  scalar            `yaml:"method" enum:"GET HEAD POST PUT PATCH DELETE" doc:"GET, or POST with a body"`
	URL     scalar            `yaml:"url,shorthand" need:""`
	Query   map[string]scalar `yaml:"query"`
	Headers map[string]scalar `yaml:"headers"`
	JSON    yaml.Node         `yaml:"json" doc:"The body"`
	Form    map[string]scalar `yaml:"form" doc:"The body, as a form"`
}

type commandSpec struct {
	Args  []scalar          `yaml:"args,shorthand" need:"" doc:"The program and its arguments"`
	Env   map[string]scalar `yaml:"env"`
	Stdin yaml.Node         `yaml:"stdin" doc:"A text, or any other value as JSON"`
}

type mcpSpec struct {
	Server scalar `yaml:"server" need:""`
	Tool   scalar `yaml:"tool" need:""`
}

type a2aSpec struct {
	URL       scalar            `yaml:"url,shorthand" need:""`
	Headers   map[string]scalar `yaml:"headers"`
	AwaitAuth bool              `yaml:"await_auth" doc:"Stay while the agent waits for an approval on its side"`
}

type askSpec struct {
	Instructions    scalar               `yaml:"instructions,shorthand" doc:"They may hold expressions"`
	Prompt          scalar               `yaml:"prompt" doc:"A prompt file in their place, which can be signed"`
	Data            map[string]yaml.Node `yaml:"data" doc:"The texts and lists that the prompt file declares"`
	History         scalar               `yaml:"history" enum:"thread read" doc:"See the earlier turns of the run's thread; thread also adds this exchange to it"`
	Earlier         yaml.Node            `yaml:"earlier" doc:"The caller's own earlier messages, each with role and text"`
	Offline         yaml.Node            `yaml:"offline" doc:"The answer under the model offline"`
	Model           scalar               `yaml:"model" doc:"In place of the run's"`
	MaxTokens       count                `yaml:"max_tokens" doc:"Of each reply"`
	Effort          scalar               `yaml:"effort" enum:"none minimal low medium high xhigh max" doc:"How much the model reasons"`
	Temperature     scalar               `yaml:"temperature" doc:"From 0 to 2"`
	Context         count                `yaml:"context" doc:"The model's window, in tokens"`
	Headers         map[string]scalar    `yaml:"headers" doc:"For each request to the model's server"`
	Files           yaml.Node            `yaml:"files" doc:"A picture or a PDF, or a list of them"`
	Validate        []checkSpec          `yaml:"validate" doc:"Conditions on the answer; the model gets one try to mend it"`
	Mask            bool                 `yaml:"mask" doc:"Show the model tokens for personal data"`
	ShowCredentials bool                 `yaml:"show_credentials" doc:"Let the model see keys, tokens and passwords"`
	Guard           guarding             `yaml:"guard" doc:"Fail on instructions and credentials in any text to or from it; input leaves out the answer, which can then stream"`
}

type checkSpec struct {
	Self yaml.Node `yaml:"-,self"`
	That yaml.Node `yaml:"that" is:"expression" need:"" doc:"Must hold of the variable answer"`
	Else yaml.Node `yaml:"else" need:"" doc:"What the model is told if it does not"`
}

type agentSpec struct {
	askSpec `yaml:",inline"`
	Tools   []toolSpec       `yaml:"tools"`
	Memory  *agentMemorySpec `yaml:"memory" doc:"Gives the model tools that remember and recall, in this namespace"`
	Limits  struct {
		Turns     count    `yaml:"turns" doc:"20 by default"`
		ToolCalls count    `yaml:"tool_calls"`
		Tokens    count    `yaml:"tokens"`
		Time      duration `yaml:"time"`
		Money     dollars  `yaml:"money" doc:"In dollars"`
	} `yaml:"limits"`
}

type toolSpec struct {
	Self        yaml.Node    `yaml:"-,self"`
	Name        scalar       `yaml:"name" need:""`
	Description scalar       `yaml:"description" need:""`
	Args        yaml.Node    `yaml:"args" is:"type" doc:"What the model gives, as the variable args"`
	Approval    *requestSpec `yaml:"approval" doc:"Each call waits for a person"`
	actionSpec  `yaml:",inline"`
}

type requestSpec struct {
	Role         scalar `yaml:"role,shorthand" doc:"Of those who may decide; approver by default"`
	deadlineSpec `yaml:",inline"`
	Approvers    textfile.List `yaml:"approvers" doc:"The only people who may decide"`
	People       count         `yaml:"people" doc:"How many must approve"`
	NotRequester bool          `yaml:"not_requester" doc:"Whoever started the run may not say yes"`
}

type deadlineSpec struct {
	Deadline delay     `yaml:"deadline" doc:"A duration, 72h by default, or an expression that gives a duration or a time"`
	Until    yaml.Node `yaml:"until" doc:"A time such as 2030-01-31T09:00:00Z, in place of deadline"`
}

type waitSpec struct {
	Event        scalar `yaml:"event" need:"" doc:"The event's name, which all flows share"`
	Key          scalar `yaml:"key" need:"" doc:"Which event of that name, such as ${input.id}"`
	Role         scalar `yaml:"role" doc:"Of those who may send it; sender by default"`
	deadlineSpec `yaml:",inline"`
}

type sleepSpec struct {
	For   delay     `yaml:"for,shorthand" doc:"A duration, or an expression that gives a duration or a time"`
	Until yaml.Node `yaml:"until" doc:"A time such as 2030-01-31T09:00:00Z"`
}

type armSpec struct {
	Self  yaml.Node  `yaml:"-,self"`
	Arm   scalar     `yaml:"arm" need:""`
	If    yaml.Node  `yaml:"if" is:"expression" doc:"The last arm has none"`
	Steps []stepSpec `yaml:"steps"`
	End   scalar     `yaml:"end" doc:"The outcome that follows them"`
}

type mapSpec struct {
	In          yaml.Node  `yaml:"in" is:"expression" need:""`
	Item        scalar     `yaml:"item" doc:"The variable for each; item by default"`
	MaxItems    count      `yaml:"max_items" need:""`
	Concurrency count      `yaml:"concurrency" doc:"8 by default"`
	Steps       []stepSpec `yaml:"steps" need:""`
	Output      yaml.Node  `yaml:"output" doc:"For each item; by default the latest result"`
}

type loopSpec struct {
	MaxPasses count      `yaml:"max_passes" need:""`
	Steps     []stepSpec `yaml:"steps" need:""`
	Until     yaml.Node  `yaml:"until" is:"expression" need:"" doc:"Tested after each pass"`
}

type childSpec struct {
	Flow     scalar `yaml:"flow,shorthand" need:"" doc:"The path of its file"`
	Detach   bool   `yaml:"detach" doc:"Go on as soon as it has started"`
	OnCancel scalar `yaml:"on_cancel" enum:"cancel keep" doc:"What becomes of it if this run is cancelled; cancel by default, or keep if it is detached"`
}

type failSpec struct {
	Message scalar `yaml:"message,shorthand" need:""`
	Code    scalar `yaml:"code"`
}

// A route is the name of an outcome, or steps.
type route struct {
	Outcome scalar
	Steps   []stepSpec
}

func (r *route) Shape(n *yaml.Node) any {
	if n.Kind == yaml.ScalarNode {
		return &r.Outcome
	}
	return &r.Steps
}

// A branch is one step, or several.
type branch struct {
	Step  *stepSpec
	Steps []stepSpec
}

func (b *branch) Shape(n *yaml.Node) any {
	if n.Kind == yaml.SequenceNode {
		return &b.Steps
	}
	return &b.Step
}

// contenders are the branches of a race, by name.
type contenders = map[string]branch

// list returns a branch's steps, in whichever form they are written.
func (b *branch) list() []stepSpec {
	if b.Step != nil {
		return []stepSpec{*b.Step}
	}
	return b.Steps
}

// A scalar is a single value as it is spelt, with its place.
type scalar struct{ yaml.Node }

func (w *scalar) UnmarshalYAML(n *yaml.Node) error {
	w.Node = *n
	if n.Kind != yaml.ScalarNode {
		return errors.New("expected a single value; put one that has braces, brackets or a colon in quotes")
	}
	return nil
}

func isSet(n *yaml.Node) bool { return n.Kind != 0 }

type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = textfile.ParseDuration(string(text))
	return err
}

// A delay is a fixed duration, or else a template that gives a duration or a time.
type delay struct {
	fixed    time.Duration
	template yaml.Node
}

func (d *delay) UnmarshalYAML(n *yaml.Node) (err error) {
	if n.Kind != yaml.ScalarNode {
		return errors.New("expected a duration such as 72h, or an expression in quotes")
	}
	if _, isTime := parseTime(n.Value); isTime || strings.Contains(n.Value, "${") {
		d.template = *n
		return nil
	}
	d.fixed, err = textfile.ParseDuration(n.Value)
	return err
}

// A count is at least 1 if it is given.
type count int

func (c *count) UnmarshalYAML(n *yaml.Node) error {
	if textfile.Store(n, (*int)(c)) != nil || *c < 1 {
		*c = 1
		return errors.New("expected a whole number, 1 or more")
	}
	return nil
}

type dollars struct{ model.Money }

func (d *dollars) UnmarshalText(text []byte) (err error) {
	d.Money, err = model.ParseMoney(string(text))
	if err != nil || d.Money <= 0 {
		return errors.New("expected an amount above zero, such as 0.50")
	}
	return nil
}
