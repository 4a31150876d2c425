package serve

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/reins/reins/internal/dispatch"
	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/server"
	"github.com/reins/reins/server/oidc"
)

// Check checks how the settings server and cluster are written. It reads no secret,
// nor any file that only the server's machine has.
func Check(h *host.Host, s *settings.File) error {
	_, limitsErr := limits(s)
	_, remindErr := s.RemindBefore()
	end, endpointErr := newEndpoint(s, "")
	_, signOnErr := signOn(s, cmp.Or(end.public, "http://"+DefaultListen), false)
	return errors.Join(limitsErr, remindErr, endpointErr, signOnErr, checkTriggers(h, s), checkCluster(h, s))
}

func limits(s *settings.File) (server.Limits, error) {
	set := s.Server.Limits
	if set.BodyBytes < 0 || set.MemoryBytes < 0 || set.Runs < 0 || set.Backlog < 0 || set.Requests < 0 {
		return server.Limits{}, s.Errorf("server.limits", "a limit must not be negative")
	}
	drain, err := s.Duration("server.limits.drain", set.Drain)
	return server.Limits{Body: set.BodyBytes, Memory: set.MemoryBytes, Runs: set.Runs, Backlog: set.Backlog, Requests: set.Requests, Drain: drain}, err
}

func checkInputs(s *settings.File) error {
	dir := s.Resolve(s.Server.Inputs)
	if dir == "" {
		return nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return s.Errorf("server.inputs", "%s is not a folder", dir)
	}
	return nil
}

func checkCluster(h *host.Host, s *settings.File) error {
	const advice = "give a number from 1 to %d"
	if s.Cluster.Runs < 0 || s.Cluster.Runs > dispatch.MostRuns {
		return s.Errorf("cluster.runs", advice, dispatch.MostRuns)
	}
	for _, flow := range slices.Sorted(maps.Keys(s.Cluster.Flows)) {
		if err := h.KnownFlow(s, "cluster.flows", flow); err != nil {
			return err
		}
		if n := s.Cluster.Flows[flow]; n < 1 || n > dispatch.MostRuns {
			return s.Errorf("cluster.flows."+flow, advice, dispatch.MostRuns)
		}
	}
	_, err := s.Duration("cluster.lease", s.Cluster.Lease)
	return err
}

// signOn returns the single sign-on of a server at a URL, or nil if none is set. With
// readSecret it also fails if the client secret cannot be read.
func signOn(s *settings.File, url string, readSecret bool) (server.SSO, error) {
	const setting, secretSetting = "server.oidc", "server.oidc.client_secret"
	set := s.Server.OIDC
	if reflect.ValueOf(set).IsZero() {
		return nil, nil
	}
	c := oidc.Config{
		Issuer: set.Issuer, ClientID: set.ClientID, URL: url, Scopes: set.Scopes, NameClaim: set.NameClaim, TrustEmail: set.TrustEmail,
		TenantClaim: set.TenantClaim, GroupsClaim: set.GroupsClaim, Groups: set.Groups.ByName(), People: set.People.ByName(),
	}
	if set.ClientSecret != "" {
		c.ClientSecret = func() (string, error) { return s.Secret(secretSetting, set.ClientSecret) }
		if _, err := s.Reference(secretSetting, set.ClientSecret); err != nil {
			return nil, err
		}
	}
	sso, err := oidc.New(c)
	if err != nil {
		return nil, s.Errorf(setting, "%v", err)
	}
	if readSecret && c.ClientSecret != nil {
		_, err = c.ClientSecret()
	}
	return sso, err
}
