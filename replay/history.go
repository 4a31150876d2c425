package replay

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/chat"
	"github.com/reins/reins/internal/sibling"
)

// historyAt returns the earlier turns that the recorded call at an address has read.
func (a *attempt) historyAt(at string) chat.History {
	a.mu.Lock()
	defer a.mu.Unlock()
	view := a.Entries[a.recorded[at].ended].Saw // The call has just been given its recorded result.
	a.sawErased = a.sawErased || view != nil && view.Erased
	return a.Past.history(view)
}

// inputsUnder is [sibling.Trial.Recorded] for the step that is running again.
func (a *attempt) inputsUnder(at string) (inputs []json.RawMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, address := range a.inOrder() {
		if c := a.recorded[address]; c.started && !c.earlier && (address == at || strings.HasPrefix(address, at+".")) {
			inputs = append(inputs, a.Entries[c.entry].Value)
		}
	}
	return inputs
}

// inOrder returns the addresses of the recorded calls, in the order that they began.
func (a *attempt) inOrder() []string {
	return slices.SortedFunc(maps.Keys(a.recorded), func(x, y string) int { return cmp.Compare(a.recorded[x].entry, a.recorded[y].entry) })
}

// recordedAddress returns the address of the recorded call that one of today's stands for.
// The key of a summary has a digest of its input, which masking changes, so summaries are
// matched by their order. The caller holds the lock.
func (a *attempt) recordedAddress(at string) string {
	asker, today, rest := cutSummary(at)
	if today == "" {
		return at
	}
	if a.summaries[today] == "" {
		taken := slices.Collect(maps.Values(a.summaries))
		for _, address := range a.inOrder() {
			recordedAsker, summary, _ := cutSummary(address)
			if summary != "" && recordedAsker == asker && !a.recorded[address].earlier && !slices.Contains(taken, summary) {
				a.summaries[today] = summary
				break
			}
		}
	}
	return cmp.Or(a.summaries[today], today) + rest
}

// cutSummary splits the address of a summary's call. The asker is the conversation that needs it,
// summary is the address of its first call, and rest numbers a later one. Any other address gives none.
func cutSummary(at string) (asker, summary, rest string) {
	asker, after, isSummary := strings.Cut(at, sibling.SummaryMark)
	if !isSummary {
		return "", "", ""
	}
	digest, _, _ := strings.Cut(after, ".")
	return asker, asker + sibling.SummaryMark + digest, after[len(digest):]
}

// asHistory says so if a difference in a call is one in how the step reads or summarises earlier turns.
func asHistory(d *Difference) *Difference {
	isReading := chat.Internal(sibling.Key{}).IsReading
	switch {
	case d == nil:
	case isReading(d.Today):
		return &Difference{Kind: History, Address: d.Address, Message: "the step would read the earlier turns, which it did not"}
	case isReading(d.Recorded):
		return &Difference{Kind: History, Address: d.Address, Message: "the step would no longer read the earlier turns"}
	case strings.Contains(d.Address, sibling.SummaryMark) || strings.HasSuffix(d.Address, sibling.RoomMark):
		d.Kind, d.Message = History, "the earlier turns would be summarised in another way"
	}
	return d
}
