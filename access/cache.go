package access

import (
	"context"
	"sync"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/fresh"
	"github.com/reins/reins/journal"
)

// A Cache is [Authenticate] for a server. It looks only at whether any token has
// been made or revoked since, so a revocation by any process counts at once.
type Cache struct {
	Engine *reins.Engine

	look   fresh.Call[string]
	mu     sync.Mutex
	newest string // It is the act that known is current to.
	known  map[string]Token
}

// Authenticate returns the token of a secret, or [ErrRefused].
func (c *Cache) Authenticate(ctx context.Context, secret string) (Token, error) {
	ctx = reins.WithTenant(ctx, "") // The acts that record tokens belong to no tenant.
	newest, err := c.look.Do(func() (string, error) {
		for act, err := range c.Engine.Runs(ctx, journal.RunFilter{Flow: reins.ActFlow(Kind), Status: reins.Done, Limit: 1}) {
			return act.ID, err
		}
		return "", nil
	})
	if err != nil {
		return Token{}, err
	}
	hash := hashOf(secret)
	c.mu.Lock()
	if c.known == nil || c.newest != newest {
		c.newest, c.known = newest, map[string]Token{}
	}
	known := c.known
	t, ok := known[hash]
	c.mu.Unlock()
	if ok {
		return t, t.Valid()
	}
	t, err = Authenticate(ctx, c.Engine, secret)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		known[hash] = t // The map is dropped if another caller has seen a newer act.
	}
	return t, err
}
