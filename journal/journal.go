package journal

import (
	"context"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
)

// Errors of a [Journal]. Match them with [errors.Is].
var (
	ErrKey     = errors.New("the master key is missing or wrong")
	ErrDamaged = errors.New("the journal is damaged")
	ErrErased  = errors.New("the run's data has been erased")
)

// IdentityName is the constant that holds the store's identity: a random key,
// wrapped by the master key, from which the signing, digest and message keys derive.
// They therefore outlast a change of master key.
const IdentityName = "identity"

func identityPurpose() []byte { return fields("reins identity 1") }

// A Journal seals what goes into a [Store] and checks what comes out. It is
// safe for concurrent use.
type Journal struct {
	store    boundedStore
	signer   ed25519.PrivateKey
	public   ed25519.PublicKey
	digest   []byte
	messages cipher.AEAD
	outage   outage

	// keyMu is held for writing during a rotation, so that master and identity always match the store.
	keyMu    sync.RWMutex
	master   cipher.AEAD
	identity []byte // as master wraps it
}

// Open returns the journal in a store. It fails with [ErrKey] unless the store
// is fresh or the master key is the one that it is sealed with. The
// caller still closes the store.
func Open(ctx context.Context, store Store, keys KeySource) (*Journal, error) {
	// Runs are listed first, since one can only appear after the identity.
	runs, err := store.Runs(ctx, RunFilter{Limit: 1})
	if err != nil {
		return nil, err
	}
	wrapped, err := store.Constant(ctx, IdentityName, nil)
	if err != nil {
		return nil, err
	}
	if wrapped == nil && len(runs) > 0 {
		return nil, fmt.Errorf("%w: the store has runs but has lost its identity key; restore it from a backup", ErrDamaged)
	}
	key, err := keys.MasterKey(wrapped == nil)
	if err != nil {
		return nil, err
	}
	master, purpose := key.aead(), identityPurpose()
	if wrapped == nil {
		fresh := NewKey()
		wrapped, err = store.Constant(ctx, IdentityName, master.Seal(nil, nil, fresh[:], purpose))
		if err != nil {
			return nil, err
		}
	}
	identity, ok := unwrap(master, wrapped, purpose)
	if !ok {
		return nil, fmt.Errorf("%w: this store was sealed with another one; put that one back", ErrKey)
	}
	signer := ed25519.NewKeyFromSeed(mac(identity[:], "signing"))
	return &Journal{
		store:    boundedStore{store},
		master:   master,
		identity: wrapped,
		signer:   signer,
		public:   ed25519.PublicKey(signer[ed25519.SeedSize:]),
		digest:   mac(identity[:], "digest"),
		messages: Key(mac(identity[:], "messages")).aead(),
	}, nil
}

// InMemory returns a journal on a new [Memory] store with a random key.
func InMemory() *Journal {
	j, err := Open(context.Background(), NewMemory(), NewKey())
	if err != nil {
		panic(err) // Neither the store nor the key can fail.
	}
	return j
}

// Store returns the journal's store, for reading its indexes. Its calls keep to the
// bound from [WithTenant].
func (j *Journal) Store() Store { return j.store }

// PublicKey returns the key that checks the signatures on heads.
func (j *Journal) PublicKey() ed25519.PublicKey { return j.public }

// Digest returns a keyed digest of some texts, which an index can hold without
// letting anyone test a guess at them.
func (j *Journal) Digest(texts ...string) []byte { return mac(j.digest, texts...) }

// mac returns the HMAC-SHA256 of some texts.
func mac(key []byte, texts ...string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(fields(texts...))
	return h.Sum(nil)
}

func damaged(run, format string, args ...any) error {
	return fmt.Errorf("run %s: %w: %s", run, ErrDamaged, fmt.Sprintf(format, args...))
}
