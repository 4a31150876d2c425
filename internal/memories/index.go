package memories

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reins/reins"
	"github.com/reins/reins/journal"
)

// Kind is that of the acts which are versions of items.
const Kind = "memory"

// The limits, which package memory documents.
const (
	MaxNamespace = 256
	MaxParts     = 8
	MaxKey       = 256
	MaxText      = 4 << 10
	MaxItems     = 10_000
)

// ErrFull is the code of a put that would take a namespace past [MaxItems].
const ErrFull reins.Code = "memory_full"

// Used is the topic on which a step names the namespace that it reads or writes.
const Used reins.Topic[string] = "memory"

// groupSize is that of a group which an erased run leaves.
const groupSize = 16

// name returns the name of a group within the tenant of ctx.
func name(ctx context.Context, j *journal.Journal, texts ...string) []byte {
	return j.Name(ctx, append([]string{Kind}, texts...)...)[:groupSize]
}

func namespaceGroup(ctx context.Context, j *journal.Journal, namespace string) []byte {
	return name(ctx, j, "namespace", namespace)
}

func keyGroup(ctx context.Context, j *journal.Journal, namespace, key string) []byte {
	return name(ctx, j, "key", namespace, key)
}

// PersonGroup has the versions in the namespaces of a person, and the runs that have used
// those. They are the namespace of that name, and those that begin with it and a slash.
func PersonGroup(ctx context.Context, j *journal.Journal, person string) []byte {
	return name(ctx, j, "person", person)
}

// IsOf reports whether a version is in one of a person's namespaces, in the tenant of ctx.
func (v *Version) IsOf(ctx context.Context, person string) bool {
	return v.Tenant == reins.TenantOf(ctx) && strings.HasPrefix(v.Namespace+"/", person+"/")
}

// personGroups returns the group of each person whose namespace this is.
func personGroups(ctx context.Context, j *journal.Journal, namespace string) (groups [][]byte) {
	for i, r := range namespace + "/" {
		if r == '/' {
			groups = append(groups, PersonGroup(ctx, j, namespace[:i]))
		}
	}
	return groups
}

// CopiesGroup has the versions that a run wrote, and the runs that read any of them. A run's
// id is the same for every tenant, so this name is too.
func CopiesGroup(j *journal.Journal, writer string) []byte {
	return j.Digest(Kind, "copies", writer)[:groupSize]
}

// CheckNamespace fails with [reins.ErrInvalid] unless a text can name a namespace. An empty
// part is refused, since "users/" plus a missing id would be shared by all who have none.
func CheckNamespace(namespace string) error {
	if err := checkName("namespace", namespace, MaxNamespace); err != nil {
		return err
	}
	parts := strings.Split(namespace, "/")
	if len(parts) > MaxParts {
		return invalid("the namespace has %d parts between slashes, and the limit is %d", len(parts), MaxParts)
	}
	for _, part := range parts {
		if strings.TrimSpace(part) == "" {
			return invalid("the namespace has an empty part before or after a slash; is a person's id missing?")
		}
	}
	return nil
}

func checkKey(key string) error { return checkName("key", key, MaxKey) }

func checkName(what, text string, limit int) error {
	if err := checkText(what, text, limit); err != nil {
		return err
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return invalid("the %s has a line break or another control character", what)
	}
	return nil
}

// checkText does not quote the text, which is personal.
func checkText(what, text string, limit int) error {
	switch {
	case len(text) > limit:
		return invalid("the %s has %d bytes, and the limit is %d", what, len(text), limit)
	case strings.TrimSpace(text) == "":
		return invalid("the %s is empty", what)
	case !utf8.ValidString(text):
		return invalid("the %s is not valid UTF-8", what)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return reins.Permanent(reins.Errorf(reins.ErrInvalid, "memory: "+format, args...))
}
