package server

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/journal"
)

const (
	sessionLife = 12 * time.Hour
	// maxCookie is the most bytes of a cookie that browsers keep.
	maxCookie = 4000
)

// A session is who a browser has signed in as. It is kept, sealed, in a cookie,
// so it outlasts a restart and any server of the store can read it.
type session struct {
	Token   string    `json:"token,omitempty"` // The token is checked at each request, so revoking it ends the session.
	Name    string    `json:"name,omitempty"`  // The name, tenant and roles are set only if there is no token.
	Tenant  string    `json:"tenant,omitempty"`
	Roles   []string  `json:"roles,omitempty"`
	Expires time.Time `json:"expires"`
	// Grant is the revision of the single sign-on settings that gave the roles, if any did.
	Grant string `json:"grant,omitempty"`

	id string // unseal sets the id, which no other session or link has.
}

// cookieCipher derives its key from the store's, so every server of the store has the same one.
func cookieCipher(j *journal.Journal) (cipher.AEAD, error) {
	block, err := aes.NewCipher(j.Digest("session key"))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// cookie returns a session's cookie. It is named for its store, because
// the servers on one host share cookies whatever their ports.
func (s *Server) cookie(value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "reins_" + hex.EncodeToString(s.journal.PublicKey()[:4]), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.public.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

func (s *Server) startSession(w http.ResponseWriter, who session) error {
	who.Expires = time.Now().Add(sessionLife)
	value := s.seal(who, forCookie)
	if len(value) > maxCookie {
		return errors.New("you have too many roles for a browser to keep")
	}
	http.SetCookie(w, s.cookie(value, sessionLife))
	return nil
}

func (s *Server) sessionOf(r *http.Request) (who session, ok bool) {
	cookie, err := r.Cookie(s.cookie("", 0).Name)
	if err != nil {
		return who, false
	}
	return s.unseal(cookie.Value, forCookie)
}

// A purpose keeps a link from passing for a cookie, and a cookie for a link.
type purpose string

const (
	forCookie purpose = ""
	forLink   purpose = "sign-in link"
)

func (s *Server) seal(who session, p purpose) string {
	plain, _ := json.Marshal(who) // A session is strings and a time near now, so it encodes.
	return base64.RawURLEncoding.EncodeToString(s.cookies.Seal(nil, nil, plain, []byte(p)))
}

// unseal returns a session that has not expired.
func (s *Server) unseal(text string, p purpose) (who session, ok bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // Text that is not base64 fails to open below.
	plain, err := s.cookies.Open(nil, nil, sealed, []byte(p))
	// Several texts decode to the same bytes, so the id comes from the bytes.
	who.id = hex.EncodeToString(s.journal.Digest("session", string(sealed)))
	return who, err == nil && json.Unmarshal(plain, &who) == nil && time.Now().Before(who.Expires)
}

// ssoRevision returns what changes with the settings of single sign-on, or "".
func (s *Server) ssoRevision() string {
	sso, ok := s.config.SSO.(interface{ Revision() string })
	if !ok {
		return ""
	}
	return sso.Revision()
}

var errSessionEnded = fmt.Errorf("%w: this session has been ended; sign in again", access.ErrRefused)

// checkSession fails if a person's session has been ended before its time.
func (s *Server) checkSession(ctx context.Context, who session, name string) error {
	if who.Grant != "" && who.Grant != s.ssoRevision() {
		return errSessionEnded
	}
	everywhere, err := access.SignedOut(ctx, s.engine, name)
	if err != nil {
		return err
	}
	if began := who.Expires.Add(-sessionLife); !began.After(everywhere) {
		return errSessionEnded
	}
	ended, err := access.SessionEnded(ctx, s.engine, who.id)
	if ended {
		return errSessionEnded
	}
	return err
}

// endSession ends a request's session in the store, so that no copy of its cookie
// works. Without a valid session there is nothing to end.
func (s *Server) endSession(r *http.Request) error {
	who, ok := s.sessionOf(r)
	if !ok {
		return nil
	}
	ctx := context.WithoutCancel(r.Context()) // The browser may be closed at once.
	by := reins.Decision{By: who.Name, Tenant: who.Tenant, Authenticated: true}
	if holder, err := s.tokenHolder(ctx, who.Token); err == nil {
		by.By, by.Tenant = holder.name, holder.memberOf
	}
	return access.EndSession(ctx, s.engine, who.id, by)
}
