package expr

import (
	"hash/crc32"
	"slices"

	"github.com/reins/reins/flowfile/internal/data"
)

// Vars are the variables that can be read at some point of a flow, the latest first. Nil is none.
type Vars struct {
	Name string
	Type *data.Type // It is nil if some routes to this point do not set the variable.

	barred string // It says why the variable cannot be read here, if it cannot.
	before *Vars
	count  int
	byName *index
}

// An index is a search tree over the digits of names' hashes. It never changes.
type index struct {
	variable *Vars
	next     [4]*index
}

func hash(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func (x *index) with(v *Vars, digits uint32) *index {
	if x == nil {
		return &index{variable: v}
	}
	changed := *x
	if x.variable.Name == v.Name {
		changed.variable = v
	} else {
		changed.next[digits%4] = x.next[digits%4].with(v, digits/4)
	}
	return &changed
}

// With returns the variables with one more.
func (v *Vars) With(name string, t *data.Type) *Vars {
	more := &Vars{Name: name, Type: t, before: v, count: v.len() + 1}
	more.byName = v.index().with(more, hash(name))
	return more
}

// Barring returns the variables with one that it is a fault to read, for a reason.
func (v *Vars) Barring(name, why string) *Vars {
	more := v.With(name, nil)
	more.barred = why
	return more
}

func (v *Vars) len() int {
	if v == nil {
		return 0
	}
	return v.count
}

func (v *Vars) index() *index {
	if v == nil {
		return nil
	}
	return v.byName
}

// Find returns a variable, or nil.
func (v *Vars) Find(name string) *Vars {
	for x, digits := v.index(), hash(name); x != nil; x, digits = x.next[digits%4], digits/4 {
		if x.variable.Name == name {
			return x.variable
		}
	}
	return nil
}

// Since returns the names of those that have been set since earlier ones, each once.
func (v *Vars) Since(earlier *Vars) (names []string) {
	for ; v != earlier; v = v.before {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Meet returns the variables where routes come together.
func Meet(routes ...*Vars) *Vars {
	var names []string
	met, passed := routes[0], map[*Vars]bool{}
	// Walking back to what all routes share finds the variables that any has set since.
	for _, other := range routes[1:] {
		for met != other && !passed[other] {
			later := &other
			if met.len() > other.len() {
				later = &met
			}
			passed[*later] = true
			names = append(names, (*later).Name)
			*later = (*later).before
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		met = met.With(name, typeOnAll(routes, name))
	}
	return met
}

// typeOnAll returns nil for a variable that some route does not set.
func typeOnAll(routes []*Vars, name string) (t *data.Type) {
	for _, route := range routes {
		v := route.Find(name)
		if v == nil || v.Type == nil {
			return nil
		}
		t = data.Unify(t, v.Type)
		if t.TooLarge() {
			t = data.Of(data.Any)
		}
	}
	return t
}
