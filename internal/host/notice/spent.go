package notice

import (
	"context"
	"errors"
	"strings"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// IsSpent reports whether an act of the kind [NoticeAct] is about a request that the store no longer has.
func (n *Notifier) IsSpent(ctx context.Context, act reins.Act) (bool, error) {
	if act.Name == "sent" && !strings.HasPrefix(act.Summary, "approvals.webhook ") {
		return false, nil // It keeps an alert from being sent again.
	}
	request := strings.TrimPrefix(strings.TrimPrefix(act.Subject, "reminder."), "due.")
	_, err := n.Store.Request(ctx, request)
	if errors.Is(err, journal.ErrNotFound) {
		return true, nil
	}
	return false, err
}
