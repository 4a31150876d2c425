package settings

import (
	"time"

	"github.com/reins/reins/internal/textfile"
)

// Server is the settings of "serve".
type Server struct {
	Listen    string        `yaml:"listen"`
	URL       string        `yaml:"url"`
	Hosts     textfile.List `yaml:"hosts"`
	AllowHTTP bool          `yaml:"allow_http"`
	TLS       struct {
		Certificate string `yaml:"certificate"`
		Key         string `yaml:"key"`
	} `yaml:"tls"`
	Inputs string `yaml:"inputs"`
	Limits struct {
		BodyBytes   int64  `yaml:"body_bytes"`
		MemoryBytes int64  `yaml:"memory_bytes"`
		Runs        int    `yaml:"runs"`
		Backlog     int    `yaml:"backlog"`
		Requests    int    `yaml:"requests"`
		Drain       string `yaml:"drain"`
	} `yaml:"limits"`
	RemindBefore string   `yaml:"remind_before"`
	OIDC         OIDC     `yaml:"oidc"`
	Triggers     Triggers `yaml:"triggers"`
}

// RemindBefore returns how long before a request's deadline people are reminded, or zero for the default.
func (f *File) RemindBefore() (time.Duration, error) {
	return f.Duration("server.remind_before", f.Server.RemindBefore)
}

// OIDC is the server's single sign-on.
type OIDC struct {
	Issuer       string        `yaml:"issuer"`
	ClientID     string        `yaml:"client_id"`
	ClientSecret string        `yaml:"client_secret"`
	Scopes       textfile.List `yaml:"scopes"`
	NameClaim    string        `yaml:"name_claim"`
	TrustEmail   bool          `yaml:"trust_email"`
	GroupsClaim  string        `yaml:"groups_claim"`
	TenantClaim  string        `yaml:"tenant_claim"`
	Groups       Roles         `yaml:"groups"`
	People       Roles         `yaml:"people"`
}

// Roles gives roles to names.
type Roles map[string]textfile.List

// ByName returns the roles as plain lists.
func (r Roles) ByName() map[string][]string {
	roles := map[string][]string{}
	for name, list := range r {
		roles[name] = list
	}
	return roles
}

// Triggers are what starts runs on a server when nobody asks.
type Triggers struct {
	GitHub *struct {
		Secret string        `yaml:"secret"`
		Flow   string        `yaml:"flow"`
		Events textfile.List `yaml:"events"`
		Tenant string        `yaml:"tenant"`
	} `yaml:"github"`
	IMAP *struct {
		Every  string `yaml:"every,shorthand"`
		Flow   string `yaml:"flow"`
		Tenant string `yaml:"tenant"`
	} `yaml:"imap"`
	Cron     map[string]Cron    `yaml:"cron"`     // by name
	Webhooks map[string]Webhook `yaml:"webhooks"` // by name
}

// Cron is one schedule.
type Cron struct {
	Schedule string     `yaml:"schedule"`
	Zone     string     `yaml:"zone"`
	CatchUp  string     `yaml:"catch_up"`
	Flow     string     `yaml:"flow"`
	Input    InlineJSON `yaml:"input"`
	File     string     `yaml:"file"`
	Tenant   string     `yaml:"tenant"`
}

// Cluster is the settings of servers that share a PostgreSQL database.
type Cluster struct {
	Lease string         `yaml:"lease"`
	Runs  int            `yaml:"runs"`
	Flows map[string]int `yaml:"flows"`
}
