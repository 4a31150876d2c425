package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/reins/reins/journal"
)

// Post is not yet supported.
func (s *Store) Post(context.Context, journal.Message) (journal.Posted, error) {
	return journal.Posted{}, errors.ErrUnsupported
}

// Waiter is not yet supported.
func (s *Store) Waiter(context.Context, []byte, time.Time) (run, wait string, err error) {
	return "", "", errors.ErrUnsupported
}

// ExpireMessages has nothing to remove, since no message can be posted yet.
func (s *Store) ExpireMessages(context.Context, time.Time) (removed int, err error) {
	return 0, nil
}

// State is not yet supported.
func (s *Store) State(context.Context, string) ([]byte, error) { return nil, errors.ErrUnsupported }
