package notice

import (
	"testing"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

func TestOnlyTheNoticesOfRemovedRequestsAreSpent(t *testing.T) {
	n := &Notifier{Config: Config{Store: journal.NewMemory()}}
	_, err := n.Store.Create(t.Context(), journal.Create{First: journal.Append{
		Run: "run", Epoch: 1, Seq: 1, Record: []byte("r"), Summary: &journal.Summary{Status: journal.Waiting}, Open: []journal.Request{{ID: "open"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	const approvals, alerts = "approvals.webhook was told of it", "alerts.webhook was told of it"
	for _, c := range []struct {
		name, subject, summary string
		spent                  bool
	}{
		{"sent", "gone", approvals, true},
		{"sent", "reminder.gone", approvals, true},
		{"reminded", "due.gone", "", true},
		{"sent", "open", approvals, false},
		{"sent", "reminder.open", approvals, false},
		{"reminded", "due.open", "", false},
		{"sent", "an alert", alerts, false},
	} {
		spent, err := n.IsSpent(t.Context(), reins.Act{Name: c.name, Subject: c.subject, Summary: c.summary})
		if spent != c.spent || err != nil {
			t.Errorf("%+v: got %v, %v", c, spent, err)
		}
	}
}
