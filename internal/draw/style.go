package draw

import "github.com/reins/reins/internal/graph"

// A style is a kind of box.
type style uint8

const (
	codeStyle style = iota
	modelStyle
	agentStyle
	effectStyle
	onceStyle
	switchStyle
	askStyle
	sleepStyle
	waitStyle
	childStyle
	finalizeStyle
	renewalStyle
	outcomeStyle
	negativeStyle
	startStyle
	junctionStyle // This style marks a join, or the way out of a body.
	mergeStyle
	entryStyle // This style marks the way into a group.
)

func styleOf(n *graph.Node) style {
	switch {
	case n.Child != nil:
		return childStyle
	case n.Kind == graph.Once:
		return onceStyle
	case n.Kind == graph.Idempotent:
		return effectStyle
	case isAgent(n):
		return agentStyle
	case n.Model:
		return modelStyle
	case n.Kind == graph.Switch:
		return switchStyle
	case n.Kind.Asks():
		return askStyle
	case n.Kind == graph.Sleep:
		return sleepStyle
	case n.Kind == graph.Wait:
		return waitStyle
	case n.Kind == graph.Finalize:
		return finalizeStyle
	case n.Renews:
		return renewalStyle
	case n.Negative:
		return negativeStyle
	case n.Kind == graph.End:
		return outcomeStyle
	case n.Kind == graph.Join:
		return junctionStyle
	case n.Kind == graph.Merge:
		return mergeStyle
	}
	return codeStyle
}

// isAgent reports whether a step's model has tools to choose from.
func isAgent(n *graph.Node) bool { return n.Model && len(n.Tools) > 0 }

type shape uint8

const (
	rectangle shape = iota
	rounded
	doubled
	hexagon
	slanted
	pill
	dot
)

type look struct {
	name         string
	shape        shape
	fill, stroke string
}

func (s style) look() look {
	return [...]look{
		codeStyle:     {"code", rectangle, "#f8fafc", "#64748b"},
		modelStyle:    {"model", rounded, "#f3e8ff", "#7e22ce"},
		agentStyle:    {"agent", rounded, "#fce7f3", "#be185d"},
		effectStyle:   {"effect", rectangle, "#ffedd5", "#c2410c"},
		onceStyle:     {"once", doubled, "#ffedd5", "#c2410c"},
		switchStyle:   {"switch", hexagon, "#fef9c3", "#a16207"},
		askStyle:      {"request", slanted, "#dbeafe", "#1d4ed8"},
		sleepStyle:    {"sleep", rounded, "#cffafe", "#0e7490"},
		waitStyle:     {"wait", slanted, "#cffafe", "#0e7490"},
		childStyle:    {"child", doubled, "#e0e7ff", "#4338ca"},
		finalizeStyle: {"finalize", rectangle, "#dcfce7", "#15803d"},
		renewalStyle:  {"renewal", pill, "#e0e7ff", "#4338ca"},
		outcomeStyle:  {"outcome", pill, "#dcfce7", "#15803d"},
		negativeStyle: {"negative", pill, "#fee2e2", "#b91c1c"},
		startStyle:    {"start", pill, "#e2e8f0", "#475569"},
		junctionStyle: {"junction", pill, "#ffffff", "#64748b"},
		mergeStyle:    {"merge", dot, "#64748b", "#64748b"},
		entryStyle:    {"entry", dot, "#ffffff", "#64748b"},
	}[s]
}

// The colours that do not depend on a style.
const (
	ink         = "#0f172a"
	softInk     = "#475569"
	dimInk      = "#7c8aa0"
	dimLine     = "#c0cad8"
	paper       = "#ffffff"
	groupFill   = "#f5f7fa"
	groupStroke = "#b6c2d2"
)

// A pen is how a box or arrow is drawn. Its width marks the route as well as
// its colours do.
type pen struct {
	fill, stroke, text string
	width              float64
}

func (s style) pen(t tone) pen {
	l := s.look()
	switch t {
	case onRoute:
		return pen{l.fill, l.stroke, ink, 2.2}
	case offRoute:
		return pen{paper, dimLine, dimInk, 1}
	default:
		return pen{l.fill, l.stroke, ink, 1.2}
	}
}

func (t tone) arrowPen() pen {
	return [...]pen{
		plain:    {paper, "#64748b", softInk, 1.3},
		onRoute:  {paper, ink, ink, 2.4},
		offRoute: {paper, dimLine, dimInk, 1},
	}[t]
}

// pen alternates the fill with the depth, so that nested groups stand apart.
func (g *group) pen() pen {
	p := pen{[2]string{paper, groupFill}[g.depth%2], groupStroke, ink, 1}
	if g.tone == offRoute {
		p.stroke, p.text = dimLine, dimInk
	}
	return p
}
