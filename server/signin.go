package server

import (
	"cmp"
	"context"
	_ "embed" // The sign-in page is embedded.
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
)

// linkLife is how long a sign-in link can be used for.
const linkLife = time.Hour

var errSpentLink = errors.New("the link has been used, or has expired")

//go:embed signin.html
var signInHTML string

var signInTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(signInHTML)) })

// SignInLink returns a path, with its query, that signs a browser in as a
// person with some roles. It works once, on any server of the store, within an hour.
func (s *Server) SignInLink(name string, roles ...string) string {
	return "/signin?code=" + s.seal(session{Name: name, Roles: roles, Expires: time.Now().Add(linkLife)}, forLink)
}

// redeem uses a link's code up, and returns who it signs in.
func (s *Server) redeem(ctx context.Context, code string) (session, error) {
	who, ok := s.unseal(code, forLink)
	if !ok {
		return who, errSpentLink
	}
	first, err := access.UseLink(ctx, s.engine, who.id, who.Name)
	if err != nil {
		s.logError("cannot check a sign-in link", err)
		return who, errors.New("the store cannot be reached; try again")
	}
	if !first {
		return who, errSpentLink
	}
	return who, nil
}

// addSignIn adds the pages that need no credential, since they are how to present one.
func (s *Server) addSignIn(mux *http.ServeMux) {
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) {
		code := r.URL.Query().Get("code")
		if code == "" || r.Method == http.MethodHead {
			s.signInPage(w, "", "")
			return
		}
		who, err := s.redeem(r.Context(), code)
		if errors.Is(err, errSpentLink) {
			s.signInPage(w, "", "That link has been used, or has expired.")
			return
		}
		s.finishSignIn(w, "", who, err)
	})
	withToken := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := strings.TrimSpace(r.PostFormValue("token"))
		_, err := s.tokenHolder(r.Context(), secret)
		s.finishSignIn(w, "", session{Token: secret}, err)
	})
	mux.Handle("POST /signin", http.MaxBytesHandler(s.limited(withToken), 4096))
	mux.HandleFunc("POST /signout", func(w http.ResponseWriter, r *http.Request) {
		if err := s.endSession(r); err != nil {
			// The browser keeps its cookie, without which it could not try again.
			s.logError("cannot end a session", err)
			WriteError(w, problem(http.StatusServiceUnavailable, "unavailable", "you are still signed in, since the store cannot be reached; try again"))
			return
		}
		http.SetCookie(w, s.cookie("", -time.Second))
		redirect(w, "./")
	})
	if sso := s.config.SSO; sso != nil {
		mux.HandleFunc("GET /signin/sso", func(w http.ResponseWriter, r *http.Request) {
			if err := sso.Begin(w, r); err != nil {
				s.finishSignIn(w, "../", session{}, err)
			}
		})
		mux.HandleFunc("GET /signin/callback", func(w http.ResponseWriter, r *http.Request) {
			who, err := s.finishSSO(w, r)
			s.finishSignIn(w, "../", who, err)
		})
	}
}

func (s *Server) finishSSO(w http.ResponseWriter, r *http.Request) (who session, err error) {
	who.Grant = s.ssoRevision()
	if sso, ok := s.config.SSO.(TenantSSO); ok {
		who.Name, who.Tenant, who.Roles, err = sso.FinishWithTenant(w, r)
		return who, cmp.Or(err, reins.CheckTenant(who.Tenant))
	}
	who.Name, who.Roles, err = s.config.SSO.Finish(w, r)
	return who, err
}

// finishSignIn starts a session unless there is an error. root is the relative path
// from the request's path to the console.
func (s *Server) finishSignIn(w http.ResponseWriter, root string, who session, err error) {
	if err == nil {
		err = s.startSession(w, who)
	}
	if err != nil {
		s.signInPage(w, root, "You are not signed in: "+err.Error()+".")
	} else {
		redirect(w, "./"+root)
	}
}

// redirect keeps its target relative, so that the server can be mounted under any path.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

func (s *Server) signInPage(w http.ResponseWriter, root, trouble string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("WWW-Authenticate", `Bearer realm="reins"`)
	w.WriteHeader(http.StatusUnauthorized)
	_ = signInTemplate().Execute(w, struct { // A write fails only if the client has gone.
		Root, Trouble string
		SSO           bool
	}{Root: "./" + root, Trouble: trouble, SSO: s.config.SSO != nil})
}
