// Package trigger starts a server's runs, and sends them events, on signed webhooks
// and on cron schedules. Each delivery and each firing takes effect once, however many
// servers share the store and however often they restart.
package trigger
