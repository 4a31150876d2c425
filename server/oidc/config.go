package oidc

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"

	"github.com/reins/reins/access"
	"github.com/reins/reins/internal/loopback"
)

// Config configures an [SSO]. Issuer, ClientID, URL and some roles are required.
type Config struct {
	// Issuer is the provider's URL, exactly as its tokens spell it.
	Issuer   string
	ClientID string
	// ClientSecret is called at each sign-in, so it can be rotated. Nil means a public client.
	ClientSecret func() (string, error)
	// URL is where people reach the server. The provider sends them back to URL/signin/callback.
	URL string
	// Scopes are asked for beside openid. Nil means email and profile, and also groups
	// if Groups is set and the provider lists that scope.
	Scopes []string

	// NameClaim holds the name that decisions are recorded under. The default is
	// email, which counts only if the provider says that it is verified.
	NameClaim string
	// TrustEmail accepts an address of which the provider does not say whether it is
	// verified. That is safe only if people cannot choose their own.
	TrustEmail bool

	// GroupsClaim holds a person's groups, by default "groups". Dots lead into an object.
	GroupsClaim string
	// Groups gives roles by group, spelt exactly, and People by name, in any case.
	// Someone who gets none from either is refused.
	Groups, People map[string][]string

	// TenantClaim, if set, holds the name of a person's tenant. Dots lead into an object. Someone
	// who lacks it is refused. People must not be able to choose its value.
	TenantClaim string

	// Log gets the causes that only the server's keeper should see. Nil means [slog.Default].
	Log *slog.Logger
}

func (c Config) check() error {
	errs := []error{checkURL("the issuer", c.Issuer), checkURL("the server's URL", c.URL)}
	if c.ClientID == "" {
		errs = append(errs, errors.New("the client's id is missing"))
	}
	if len(c.Groups)+len(c.People) == 0 {
		errs = append(errs, errors.New("no group or person has a role, so nobody could sign in"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.People)) {
		errs = append(errs, access.CheckName("person", name))
	}
	for _, given := range []map[string][]string{c.Groups, c.People} {
		for _, to := range slices.Sorted(maps.Keys(given)) {
			if len(given[to]) == 0 {
				errs = append(errs, fmt.Errorf("%q is given no role", to))
			}
			for _, role := range given[to] {
				errs = append(errs, access.CheckName("role", role))
			}
		}
	}
	return errors.Join(errs...)
}

// checkURL refuses an address at which a code, token or secret would cross a network in the clear.
func checkURL(what, address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%s must be like https://host/path", what)
	case loopback.Exposed(u):
		return fmt.Errorf("%s must use https, since %s is not loopback", what, u.Hostname())
	}
	return nil
}
