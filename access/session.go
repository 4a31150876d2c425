package access

import (
	"context"
	"strings"
	"time"

	"github.com/reins/reins"
	"github.com/reins/reins/internal/sibling"
)

// SessionKind is that of the acts that end sessions or use up sign-in links.
const SessionKind = "session"

// SignOut ends every session that a person has begun so far, in any browser. The
// name stands for the person of the tenant of ctx.
func SignOut(ctx context.Context, e *reins.Engine, name string, by reins.Decision) error {
	if err := CheckName("name", name); err != nil {
		return err
	}
	_, err := e.Record(ctx, reins.Act{Kind: SessionKind, Name: "ended", Subject: personSubject(ctx, name), By: by, Summary: person(reins.TenantOf(ctx), name) + " was signed out everywhere"})
	return err
}

// SignedOut returns when [SignOut] last did so, or the zero time.
func SignedOut(ctx context.Context, e *reins.Engine, name string) (time.Time, error) {
	for act, err := range e.Acts(ctx, SessionKind, personSubject(ctx, name)) {
		return act.Time, err
	}
	return time.Time{}, nil
}

func personSubject(ctx context.Context, name string) string {
	return person(reins.TenantOf(ctx), strings.ToLower(name))
}

// EndSession ends one session of a person, for every server of the store. Its id
// is any text that no other session has.
func EndSession(ctx context.Context, e *reins.Engine, id string, by reins.Decision) error {
	_, err := reins.Internal(sibling.Key{}).RecordFirst(ctx, e, reins.Act{Kind: SessionKind, Name: "closed", Subject: sessionSubject(id), By: by, Summary: "A browser was signed out"})
	return err
}

// SessionEnded reports whether [EndSession] has ended a session.
func SessionEnded(ctx context.Context, e *reins.Engine, id string) (bool, error) {
	for _, err := range e.Acts(ctx, SessionKind, sessionSubject(id)) {
		return err == nil, err
	}
	return false, nil
}

// sessionSubject has a space, which no person's name has.
func sessionSubject(id string) string { return "session " + id }

// UseLink records that a sign-in link has been used, and reports whether that
// was its first use.
func UseLink(ctx context.Context, e *reins.Engine, id, name string) (first bool, err error) {
	return reins.Internal(sibling.Key{}).RecordFirst(ctx, e, reins.Act{Kind: SessionKind, Name: "linked", Subject: "link " + id, Summary: "A link signed a browser in as " + name})
}
