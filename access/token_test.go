package access_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/journal"
)

func TestATokenLastsUntilItExpiresOrIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, admin := t.Context(), reins.Decision{By: "admin"}
		e, _ := reins.NewEngine(reins.Config{Journal: journal.InMemory()})
		create := func(token access.Token) string {
			_, secret, err := access.Create(ctx, e, token, admin)
			if got, err2 := access.Authenticate(ctx, e, secret+"\n"); err != nil || err2 != nil || got.Decision().By != token.Name || len(got.Roles) != len(token.Roles) {
				t.Fatalf("got %+v, %v, %v", got, err, err2)
			}
			return secret
		}
		brief := create(access.Token{Name: "ben", Roles: []string{"lead"}, Expires: time.Now().Add(time.Hour)})
		first, second, kept := create(access.Token{Name: "ana"}), create(access.Token{Name: "Ana"}), create(access.Token{Name: "cy"})
		time.Sleep(time.Hour)
		if revoked, err := access.Revoke(ctx, e, "ANA", admin); err != nil || len(revoked) != 2 {
			t.Fatalf("revoked %+v, %v", revoked, err)
		}
		for secret, why := range map[string]string{brief: "expired", first: "revoked", second: "revoked", kept + "x": "did not make", "": "did not make"} {
			if _, err := access.Authenticate(ctx, e, secret); !errors.Is(err, access.ErrRefused) || !strings.Contains(err.Error(), why) {
				t.Errorf("want %s, got %v", why, err)
			}
		}
		if _, err := access.Authenticate(ctx, e, kept); err != nil {
			t.Error(err)
		}
		for act, err := range e.Acts(ctx, access.Kind, "") {
			if err != nil || act.By.By != "admin" || strings.Contains(act.Subject+act.Summary+string(act.Value), kept[6:]) {
				t.Errorf("the record is %+v, %v", act, err)
			}
		}
		if _, _, err := access.Create(ctx, e, access.Token{Name: "аna"}, admin); err == nil {
			t.Error("a look-alike name was taken")
		}
	})
}

func TestATenantsContextReachesOnlyItsOwnTokens(t *testing.T) {
	e, _ := reins.NewEngine(reins.Config{Journal: journal.InMemory()})
	acme, by := reins.WithTenant(t.Context(), "acme"), reins.Decision{}
	own, secret, err := access.Create(acme, e, access.Token{Name: "ana"}, by)
	other, _, err2 := access.Create(t.Context(), e, access.Token{Name: "ana", Tenant: "globex"}, by)
	if err != nil || err2 != nil || own.Tenant != "acme" {
		t.Fatalf("got %+v, %v, %v", own, err, err2)
	}
	if _, _, err := access.Create(acme, e, access.Token{Name: "eve", Tenant: "globex"}, by); err == nil {
		t.Error("one tenant made another's token")
	}
	if listed, err := access.List(acme, e); err != nil || len(listed) != 1 {
		t.Errorf("it lists %+v, %v", listed, err)
	}
	if _, err := access.Revoke(acme, e, other.ID, by); err == nil || strings.Contains(err.Error(), "globex") {
		t.Errorf("revoking another tenant's token gave %v", err)
	}
	cache := access.Cache{Engine: e}
	if got, err := cache.Authenticate(acme, secret); err != nil || got.Decision().Tenant != "acme" {
		t.Errorf("got %+v, %v", got, err)
	}
	if revoked, err := access.Revoke(acme, e, "ana", by); err != nil || len(revoked) != 1 {
		t.Errorf("revoked %+v, %v", revoked, err)
	}
	if _, err := cache.Authenticate(acme, secret); !errors.Is(err, access.ErrRefused) {
		t.Errorf("the cache gave %v for a revoked token", err)
	}
}
