package oidc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
)

const (
	emailClaim    = "email"
	verifiedClaim = "email_verified"
)

// claims are what a provider says of a person.
type claims map[string]any

// get returns the claim of a name or, failing that, at a path with dots.
func (c claims) get(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[outer].(map[string]any); ok {
		return claims(inner).get(rest)
	}
	return nil
}

func (c claims) text(name string) string {
	s, _ := c.get(name).(string)
	return s
}

// has reports whether a claim is some text, or a list with it.
func (c claims) has(name, text string) bool {
	list, ok := c.get(name).([]any)
	if !ok {
		list = []any{c.get(name)}
	}
	return slices.Contains(list, any(text))
}

// lacks reports whether an ID token leaves out a claim that matters. In the code
// flow a provider may keep them for its UserInfo endpoint (OpenID Connect Core, 5.4).
func (s *SSO) lacks(c claims) bool {
	set := s.config
	return c.get(set.NameClaim) == nil || set.NameClaim == emailClaim && c[verifiedClaim] == nil || len(set.Groups) > 0 && c.get(set.GroupsClaim) == nil ||
		set.TenantClaim != "" && c.get(set.TenantClaim) == nil
}

// complete adds the claims that only UserInfo has.
func (c claims) complete(info *gooidc.UserInfo) error {
	var more claims
	if err := info.Claims(&more); err != nil {
		return err
	}
	if info.Subject != c.text("sub") {
		return errors.New("its UserInfo is about someone else than its token")
	}
	if !strings.EqualFold(info.Email, c.text(emailClaim)) { // What is said of one address says nothing of another.
		if c[emailClaim] == nil {
			delete(c, verifiedClaim)
		} else {
			delete(more, verifiedClaim)
		}
	}
	for name, value := range more {
		if c[name] == nil {
			c[name] = value
		}
	}
	return nil
}

func (s *SSO) nameOf(c claims) (string, error) {
	claim, verified := s.config.NameClaim, c[verifiedClaim]
	name := c.text(claim)
	if name == "" {
		return "", fmt.Errorf("the identity provider gave no %q claim to name you by", claim)
	}
	switch err := access.CheckName("name", name); {
	case err != nil:
		return "", err
	case claim != emailClaim, verified == true, verified == "true", verified == nil && s.config.TrustEmail:
		return name, nil
	case verified == nil:
		return "", fmt.Errorf("the identity provider does not say whether %s is verified, and this server is not set to trust it", name)
	}
	return "", fmt.Errorf("the identity provider has not verified %s", name)
}

// tenantOf refuses a person who lacks the claim, since one with no tenant would reach them all.
func (s *SSO) tenantOf(c claims) (string, error) {
	claim := s.config.TenantClaim
	if claim == "" {
		return "", nil
	}
	tenant := c.text(claim)
	if tenant == "" {
		return "", fmt.Errorf("the identity provider gave no %q claim with the name of your tenant", claim)
	}
	return tenant, reins.CheckTenant(tenant)
}

func (s *SSO) rolesOf(name string, c claims) (roles []string, _ error) {
	set := s.config
	for person, given := range set.People {
		if strings.EqualFold(person, name) {
			roles = append(roles, given...)
		}
	}
	for group, given := range set.Groups {
		if c.has(set.GroupsClaim, group) {
			roles = append(roles, given...)
		}
	}
	if len(roles) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(roles))), nil
	}
	var why string
	if len(set.Groups) > 0 && c.get(set.GroupsClaim) == nil {
		why = fmt.Sprintf(", and the identity provider gave no %q claim", set.GroupsClaim)
	}
	return nil, fmt.Errorf("%s has no role on this server%s; ask whoever keeps it for one", name, why)
}
