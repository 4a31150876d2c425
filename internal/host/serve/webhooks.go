package serve

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/internal/host"
	"github.com/reins/reins/internal/settings"
	"github.com/reins/reins/internal/textfile"
	"github.com/reins/reins/server/trigger"
)

const webhookPrefix = "server.triggers.webhooks."

func webhookNames(s *settings.File) []string {
	return slices.Sorted(maps.Keys(s.Server.Triggers.Webhooks))
}

// DescribeWebhooks returns, for each webhook, its path and a line on what it does.
func DescribeWebhooks(s *settings.File) (rows [][2]string) {
	for _, name := range webhookNames(s) {
		set := s.Server.Triggers.Webhooks[name]
		var actions []string
		for _, r := range set.Routes {
			if action := describeRoute(r); !slices.Contains(actions, action) {
				actions = append(actions, action)
			}
		}
		rows = append(rows, [2]string{"/hooks/" + name, fmt.Sprintf("a %s webhook that %s", set.Scheme, strings.Join(actions, ", or "))})
	}
	return rows
}

func describeRoute(r settings.Route) string {
	switch {
	case r.Event == "":
		return "starts " + r.Flow
	case r.Flow == "":
		return "sends " + r.Event
	}
	return fmt.Sprintf("sends %s and starts %s if need be", r.Event, r.Flow)
}

// declaredWebhook returns a webhook with all the faults in how it is written. It reads no secret.
func declaredWebhook(h *host.Host, s *settings.File, name string) (trigger.Webhook, error) {
	setting, set := webhookPrefix+name, s.Server.Triggers.Webhooks[name]
	w := trigger.Webhook{Name: name, Roles: set.Roles}
	var schemeErr, secretsErr, routesErr, idErr error
	w.Scheme, schemeErr = webhookScheme(s, setting, set)
	w.Secrets, secretsErr = webhookSecrets(s, setting, set)
	w.Route, routesErr = compileRoutes(h, s, setting, set.Routes)
	w.ID, idErr = compileID(s, set)
	if err := errors.Join(schemeErr, secretsErr, routesErr, idErr, checkTenant(s, setting, set.Tenant)); err != nil {
		return w, err
	}
	if name == "github" && s.Server.Triggers.GitHub != nil {
		return w, s.Errorf(setting, "%s has that URL already; choose another name", hookSetting)
	}
	if err := w.CheckForm(); err != nil {
		return w, s.Errorf(setting, "%v", err)
	}
	return w, nil
}

func (sv *service) webhookTrigger(s *settings.File, name string) (trigger.Webhook, error) {
	w, err := declaredWebhook(sv.host, s, name)
	if err == nil {
		_, err = w.Secrets() // Its error names the setting.
	}
	if err != nil {
		return w, err
	}
	if err := w.Check(); err != nil {
		return w, s.Errorf(webhookPrefix+name, "%v", err)
	}
	for _, r := range s.Server.Triggers.Webhooks[name].Routes {
		if r.Flow != "" && err == nil {
			err = sv.checkStart(s, webhookPrefix+name, r.Flow, nil)
		}
	}
	return w, err
}

// webhookScheme refuses a setting that the scheme would pass over, since its author relies on it.
func webhookScheme(s *settings.File, setting string, set settings.Webhook) (trigger.Scheme, error) {
	tolerance, err := s.Duration(setting+".tolerance", set.Tolerance)
	if err != nil {
		return nil, err
	}
	schemes := map[string]struct {
		trigger.Scheme
		takes []string
	}{
		"standard": {trigger.Standard{Tolerance: tolerance}, []string{"tolerance"}},
		"stripe":   {trigger.Stripe{Tolerance: tolerance}, []string{"tolerance"}},
		"github":   {trigger.GitHubScheme(), nil},
		"hmac":     {trigger.HMAC{Header: set.Header, Prefix: set.Prefix, Algorithm: set.Algorithm}, []string{"header", "prefix", "algorithm"}},
		"bearer":   {trigger.Bearer{Header: set.Header}, []string{"header"}},
	}
	chosen, known := schemes[set.Scheme]
	if !known {
		return nil, s.Errorf(setting+".scheme", "say how the sender signs; %s", textfile.Advise(set.Scheme, "schemes", slices.Sorted(maps.Keys(schemes))))
	}
	given := map[string]string{"header": set.Header, "prefix": set.Prefix, "algorithm": set.Algorithm, "tolerance": set.Tolerance}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] != "" && !slices.Contains(chosen.takes, key) {
			return nil, s.Errorf(setting+"."+key, "the scheme %s has no such setting", set.Scheme)
		}
	}
	return chosen.Scheme, nil
}

// webhookSecrets checks a webhook's references, and returns what reads them.
func webhookSecrets(s *settings.File, setting string, set settings.Webhook) (func() ([]string, error), error) {
	if set.Secret == "" {
		return nil, s.Errorf(setting, "it has no secret, so anyone could sign a delivery; say where that is, as in \"secret: env:NAME\"")
	}
	type reference struct{ setting, value string }
	references := []reference{{setting + ".secret", set.Secret}}
	if set.PreviousSecret != "" {
		references = append(references, reference{setting + ".previous_secret", set.PreviousSecret})
	}
	for _, ref := range references {
		if _, err := s.Reference(ref.setting, ref.value); err != nil {
			return nil, err
		}
	}
	return func() (secrets []string, _ error) {
		for _, ref := range references {
			secret, err := s.Secret(ref.setting, ref.value)
			if err != nil {
				return nil, err
			}
			secrets = append(secrets, secret)
		}
		return secrets, nil
	}, nil
}
