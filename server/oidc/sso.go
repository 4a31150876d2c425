package oidc

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/reins/reins/internal/clip"
)

// An SSO is a server.SSO for one provider. It is safe for concurrent use.
type SSO struct {
	config   Config
	revision string
	public   *url.URL
	client   *http.Client
	found    atomic.Pointer[provider]
	finding  singleflight.Group
}

// New checks a configuration. It does not call the provider, which may be down.
func New(c Config) (*SSO, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	c.NameClaim = cmp.Or(c.NameClaim, emailClaim)
	c.GroupsClaim = cmp.Or(c.GroupsClaim, "groups")
	c.Log = cmp.Or(c.Log, slog.Default())
	public, err := url.Parse(c.URL)
	return &SSO{config: c, revision: revisionOf(c), public: public, client: newClient()}, err
}

// Revision is a digest of the settings that decide who someone is and which roles
// they have. A server ends the sessions that began under another.
func (s *SSO) Revision() string { return s.revision }

func revisionOf(c Config) string {
	settings, _ := json.Marshal([]any{c.Issuer, c.ClientID, c.NameClaim, c.TrustEmail, c.GroupsClaim, c.Groups, c.People, c.TenantClaim}) // Strings always encode.
	sum := sha256.Sum256(settings)
	return hex.EncodeToString(sum[:12])
}

func (s *SSO) page(name string) string { return s.public.JoinPath("signin", name).String() }

// Begin sends the browser to the provider.
func (s *SSO) Begin(w http.ResponseWriter, r *http.Request) error {
	// The cookie must be set under the name that the browser comes back to. A proxy
	// may hide that name, so it is sent there only once.
	if !strings.EqualFold(r.Host, s.public.Host) && !r.URL.Query().Has("moved") {
		http.Redirect(w, r, s.page("sso")+"?moved", http.StatusSeeOther)
		return nil
	}
	p, err := s.provider()
	if err != nil {
		return err
	}
	a := newAttempt()
	http.SetCookie(w, s.cookie(a.state(), a, attemptLife))
	http.Redirect(w, r, p.oauth.AuthCodeURL(a.state(), gooidc.Nonce(a.nonce()), oauth2.S256ChallengeOption(a.verifier())), http.StatusSeeOther)
	return nil
}

// Finish checks the browser's return, and says who it is. Its error is fit to show them, as text.
// With [Config.TenantClaim] it refuses everyone, since it cannot say whose tenant they are in.
func (s *SSO) Finish(w http.ResponseWriter, r *http.Request) (name string, roles []string, _ error) {
	name, tenant, roles, err := s.FinishWithTenant(w, r)
	if tenant != "" {
		return "", nil, errors.New("you belong to a tenant, which this server's sign-on would not keep you to")
	}
	return name, roles, err
}

// FinishWithTenant is [SSO.Finish] with the person's tenant, if there is a [Config.TenantClaim].
func (s *SSO) FinishWithTenant(w http.ResponseWriter, r *http.Request) (name, tenant string, roles []string, _ error) {
	who, err := s.claimsOf(w, r)
	if err == nil {
		name, err = s.nameOf(who)
	}
	if err == nil {
		tenant, err = s.tenantOf(who)
	}
	if err == nil {
		roles, err = s.rolesOf(name, who)
	}
	if err != nil {
		return "", "", nil, err
	}
	return name, tenant, roles, nil
}

// claimsOf checks the browser's return, and returns what the provider says of the person.
func (s *SSO) claimsOf(w http.ResponseWriter, r *http.Request) (claims, error) {
	a, err := s.take(w, r)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	if query.Has("error") {
		return nil, fmt.Errorf("the identity provider says %q", clip.Line(query.Get("error")+" "+query.Get("error_description"), 400))
	}
	p, err := s.provider()
	if err != nil {
		return nil, err
	}
	ctx := gooidc.ClientContext(r.Context(), s.client)
	tokens, err := s.exchange(ctx, p, query.Get("code"), a)
	if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string) // A missing token is refused as malformed.
	var who claims
	id, err := p.Verifier(&gooidc.Config{ClientID: s.config.ClientID}).Verify(ctx, raw)
	if err == nil {
		err = id.Claims(&who)
	}
	switch party := who.text("azp"); {
	case err != nil:
	case id.Nonce != a.nonce():
		err = errors.New("its nonce is not this sign-in's")
	case len(id.Audience) > 1 && party != s.config.ClientID:
		err = fmt.Errorf("it has several audiences, and was issued to %q", party)
	}
	if err != nil {
		return nil, s.logAndHide("the identity provider's token is refused", err)
	}
	if s.lacks(who) && p.UserInfoEndpoint() != "" {
		info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err == nil {
			err = who.complete(info)
		}
		if err != nil {
			return nil, s.logAndHide("the identity provider did not say who you are", err, tokens.AccessToken)
		}
	}
	return who, nil
}
