package replay

import (
	"encoding/json"
	"fmt"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// shapeKind is the kind of the entry that follows a run's start, and each migration.
const shapeKind reins.EventKind = "shape"

// shape returns the shape of the flow that the run is on.
func (r *Recording) shape() (latest json.RawMessage) {
	for _, e := range r.Entries {
		if e.Kind == shapeKind {
			latest = e.Value
		}
	}
	return latest
}

// A storedMigration is the part of a migration's detail that a replay needs.
type storedMigration struct {
	// Patches have the new forms of earlier entries. Their indexes do not count shapes.
	Patches []struct {
		Index  int             `json:"index"`
		Value  string          `json:"value"`
		Writes json.RawMessage `json:"writes"`
	} `json:"patches,omitempty"`
	Reopened json.RawMessage `json:"reopened,omitempty"`
}

// convertValues puts the values that migrations have converted in place of the old ones.
// The entries then read as a history of the latest version, and can be masked one by one.
func (r *Recording) convertValues() error {
	var events []*Entry
	for i := range r.Entries {
		e := &r.Entries[i]
		if e.Kind != shapeKind {
			events = append(events, e)
		}
		if e.Kind != reins.RunMigrated {
			continue
		}
		var detail struct{ Migration storedMigration }
		if err := json.Unmarshal(e.Detail, &detail); err != nil {
			return err
		}
		for _, p := range detail.Migration.Patches {
			if p.Index < 1 || p.Index >= len(events) {
				return fmt.Errorf("%w: a migration converts the value of no earlier entry", journal.ErrDamaged)
			}
			earlier := events[p.Index-1]
			if p.Value != "" {
				earlier.Value = json.RawMessage(p.Value)
			}
			earlier.Detail = withField(earlier.Detail, "writes", p.Writes)
			for _, digest := range []string{"derived", "reduced"} { // They are of what the old flow worked out.
				earlier.Detail = withField(earlier.Detail, digest, nil)
			}
		}
		e.Detail = withField(e.Detail, "migration", encode(storedMigration{Reopened: detail.Migration.Reopened}))
	}
	return nil
}

// withField returns an entry's detail with one field replaced, or removed if the value is nil.
func withField(detail json.RawMessage, name string, value json.RawMessage) json.RawMessage {
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal(detail, &fields) // The engine has read it, so it is an object or absent.
	fields[name] = value
	if value == nil {
		delete(fields, name)
	}
	if len(fields) == 0 {
		return nil
	}
	return encode(fields)
}
