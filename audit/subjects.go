package audit

import (
	"context"
	"errors"

	"github.com/reins/reins"
)

// A subject is what acts are looked up by. An act that its subject's index no longer
// gives is as good as deleted: a token is valid again, or a session is open again.
type subject struct{ tenant, kind, name string }

// subjects has the ids of the acts that have been verified, by their subject.
type subjects map[subject][]string

func (s subjects) add(tenant string, act reins.Act) {
	if act.Subject != "" {
		key := subject{tenant: tenant, kind: act.Kind, name: act.Subject}
		s[key] = append(s[key], act.ID)
	}
}

// check names the acts that a lookup by their subject does not find, unless they have just been removed.
func (s subjects) check(ctx context.Context, e *reins.Engine, removed *removals) error {
	var problems []error
	for key, ids := range s {
		found := map[string]bool{}
		// An act holds its subject as a run holds its unique name.
		holders, err := e.Holders(reins.WithTenant(ctx, key.tenant), reins.ActFlow(key.kind), key.name)
		if err != nil {
			return err
		}
		for _, act := range holders {
			found[act.Run] = true
		}
		for _, id := range ids {
			if found[id] {
				continue
			}
			if err := removed.refresh(ctx); err != nil {
				return err
			}
			if !removed.during(id) {
				problems = append(problems, damaged(id, "it is an act of the kind %s that its subject's index does not give, so it has no effect", key.kind))
			}
		}
	}
	return errors.Join(problems...)
}
