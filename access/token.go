// Package access makes, checks and revokes the tokens by which people and
// programs prove who they are. Only a token's hash is stored, as a [reins.Act].
package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// Kind is that of the acts that record tokens.
const Kind = "token"

const (
	prefix  = "reins_"
	created = "created"
	revoked = "revoked"
)

// ErrRefused is the error of a token that is unknown, revoked or expired.
var ErrRefused = errors.New("the token is refused")

// A Token describes a secret that stands for one person. Tokens with the same
// tenant and the same name, in any case, are the same person.
type Token struct {
	ID      string    `json:"id"` // It is the start of the token's hash.
	Name    string    `json:"name"`
	Tenant  string    `json:"tenant,omitempty"` // A token with none reaches every tenant.
	Roles   []string  `json:"roles"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`

	hash string
}

// Decision returns the token's holder, as the engine records one.
func (t Token) Decision() reins.Decision {
	return reins.Decision{By: t.Name, Authenticated: true, Roles: t.Roles, Tenant: t.Tenant}
}

// Valid says why the token cannot be used now, if so.
func (t Token) Valid() error {
	switch {
	case !t.Revoked.IsZero():
		return fmt.Errorf("%w: it was revoked on %s", ErrRefused, t.Revoked.Format(time.DateOnly))
	case !t.Expires.IsZero() && !time.Now().Before(t.Expires):
		return fmt.Errorf("%w: it expired on %s", ErrRefused, t.Expires.Format(time.DateOnly))
	}
	return nil
}

// isWithin reports whether a call under ctx reaches the token.
func (t Token) isWithin(ctx context.Context) bool {
	tenant, bounded := journal.TenantOf(ctx)
	return !bounded || t.Tenant == tenant
}

// person is how a name of a tenant is written in the log. No name has a slash.
func person(tenant, name string) string { return strings.TrimPrefix(tenant+"/"+name, "/") }

// CheckName refuses a name or role that could pass for another.
func CheckName(what, name string) error {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("@.+_-'", r)
	}
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("the %s %q must be 1 to 128 ASCII letters, digits and the signs @ . + _ - '", what, name)
	}
	return nil
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Create makes a token with t's name, tenant, roles and expiry. The secret cannot be had again.
// Under [reins.WithTenant] the token belongs to that tenant.
func Create(ctx context.Context, e *reins.Engine, t Token, by reins.Decision) (_ Token, secret string, _ error) {
	t.Tenant = cmp.Or(t.Tenant, reins.TenantOf(ctx))
	errs := []error{CheckName("name", t.Name), reins.CheckTenant(t.Tenant)}
	if !t.isWithin(ctx) {
		errs = append(errs, fmt.Errorf("a context for the tenant %q cannot make a token of the tenant %q", reins.TenantOf(ctx), t.Tenant))
	}
	for _, role := range t.Roles {
		errs = append(errs, CheckName("role", role))
	}
	if err := errors.Join(errs...); err != nil {
		return t, "", err
	}
	secret = prefix + strings.ToLower(rand.Text()+rand.Text())
	t.hash, t.Roles = hashOf(secret), append([]string{}, slices.Compact(slices.Sorted(slices.Values(t.Roles)))...)
	t.ID, t.Created, t.Revoked = t.hash[:8], time.Now().UTC().Truncate(time.Second), time.Time{}
	if err := record(ctx, e, created, t, by); err != nil {
		return t, "", err
	}
	return t, secret, nil
}

func record(ctx context.Context, e *reins.Engine, what string, t Token, by reins.Decision) error {
	value, err := json.Marshal(t)
	if err == nil {
		_, err = e.Record(ctx, reins.Act{
			Kind: Kind, Name: what, Subject: t.hash, By: by, Value: value,
			Summary: fmt.Sprintf("token %s of %s was %s, with the roles [%s]", t.ID, person(t.Tenant, t.Name), what, strings.Join(t.Roles, " ")),
		})
	}
	return err
}

// tokens returns the state of those with a hash, or of all, oldest first. A
// revocation counts wherever it stands among a token's acts.
func tokens(ctx context.Context, e *reins.Engine, hash string) ([]Token, error) {
	var all []Token
	at := map[string]int{}
	for act, err := range e.Acts(ctx, Kind, hash) {
		t := Token{hash: act.Subject}
		if err == nil {
			err = json.Unmarshal(act.Value, &t)
		}
		if err != nil {
			return nil, err
		}
		if i, seen := at[t.hash]; !seen {
			at[t.hash], all = len(all), append(all, t)
		} else if act.Name == revoked {
			all[i] = t
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Token) int { return a.Created.Compare(b.Created) })
	return all, nil
}

// List returns every token that has been made, oldest first. Under [reins.WithTenant] it
// returns only that tenant's.
func List(ctx context.Context, e *reins.Engine) ([]Token, error) {
	all, err := tokens(ctx, e, "")
	return slices.DeleteFunc(all, func(t Token) bool { return !t.isWithin(ctx) }), err
}

// Revoke ends the token with an id, or all of a person's, and returns them.
// Decisions that they have made stand. A name stands for the person of the tenant of ctx.
func Revoke(ctx context.Context, e *reins.Engine, nameOrID string, by reins.Decision) ([]Token, error) {
	all, err := List(ctx, e)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(t Token) bool {
		return !t.Revoked.IsZero() || t.ID != nameOrID && !strings.EqualFold(t.Name, nameOrID)
	})
	isNamesake := func(t Token) bool { return t.ID != nameOrID && t.Tenant != reins.TenantOf(ctx) }
	var elsewhere string
	if i := slices.IndexFunc(all, isNamesake); i >= 0 {
		elsewhere = all[i].Tenant
	}
	all = slices.DeleteFunc(all, isNamesake)
	if len(all) == 0 && elsewhere != "" {
		return nil, fmt.Errorf("only tenants, such as %s, have a token of that name; name the tenant too, or give the token's id", elsewhere)
	}
	if len(all) == 0 {
		return nil, errors.New("no token that is still in force has that name or id")
	}
	for i := range all {
		all[i].Revoked = time.Now().UTC().Truncate(time.Second)
		if err := record(ctx, e, revoked, all[i], by); err != nil {
			return all[:i], err
		}
	}
	return all, nil
}

// Authenticate returns the token of a secret, or [ErrRefused].
func Authenticate(ctx context.Context, e *reins.Engine, secret string) (Token, error) {
	found, err := tokens(ctx, e, hashOf(strings.TrimSpace(secret)))
	switch {
	case err != nil:
		return Token{}, err
	case len(found) == 0:
		return Token{}, fmt.Errorf("%w: this store did not make it", ErrRefused)
	}
	if err := found[0].Valid(); err != nil {
		return Token{}, err
	}
	return found[0], nil
}
