package journal

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// proofFormat is the version of the format of a proof, and its first byte.
const proofFormat = 1

// A Proof says that retention removed some runs. Proofs are numbered from 1, and the
// store's key signs each together with the hash of the one before.
type Proof struct {
	Seq   int64
	Hash  [sha256.Size]byte // of the proof as stored
	Time  time.Time
	Flows []string // of its runs, sorted

	previous [sha256.Size]byte
	traces   []Trace
}

// A Trace is what a [Proof] has of one run. It takes about 15 bytes, and reveals
// nothing without the store's key.
type Trace struct {
	Proof   int64 // the Seq of its proof
	Records int64 // how many the run had
	Kept    bool  // its stub lasts for good

	id   idDigest
	link linkDigest
}

// The digests can be short because they are keyed: no one can search for a collision.
type (
	idDigest   [10]byte
	linkDigest [4]byte
)

func (j *Journal) digestID(run string) idDigest { return idDigest(j.Digest("removed run", run)) }

func (j *Journal) digestLink(link [sha256.Size]byte) linkDigest {
	return linkDigest(j.Digest("removed head", string(link[:])))
}

// body encodes what a proof says, apart from its place in the chain.
func (p *Proof) body() []byte {
	b := binary.AppendVarint(nil, p.Time.UnixMicro())
	b = binary.AppendUvarint(b, uint64(len(p.Flows)))
	b = append(b, fields(p.Flows...)...)
	for _, t := range p.traces {
		b = append(append(b, t.id[:]...), t.link[:]...)
		packed := uint64(t.Records) << 1
		if t.Kept {
			packed |= 1
		}
		b = binary.AppendUvarint(b, packed)
	}
	return b
}

func proofMessage(seq int64, signed []byte) []byte {
	return fields("reins removed 1", fmt.Sprint(seq), string(signed))
}

// sealProof returns p as the proof that follows another. It is stored as its format,
// the hash of that other, its body and a signature.
func (j *Journal) sealProof(p *Proof, last Record) Record {
	var previous [sha256.Size]byte
	if last.Seq > 0 {
		previous = sha256.Sum256(last.Data)
	}
	signed := slices.Concat([]byte{proofFormat}, previous[:], p.body())
	return Record{Seq: last.Seq + 1, Data: append(signed, ed25519.Sign(j.signer, proofMessage(last.Seq+1, signed))...)}
}

// openProof checks a stored proof's signature and decodes it.
func (j *Journal) openProof(r Record) (*Proof, error) {
	const header = 1 + sha256.Size
	end := len(r.Data) - ed25519.SignatureSize
	if end < header || !ed25519.Verify(j.public, proofMessage(r.Seq, r.Data[:end]), r.Data[end:]) {
		return nil, damagedProof(r.Seq, "this store did not sign it under that number")
	}
	p := &Proof{Seq: r.Seq, Hash: sha256.Sum256(r.Data), previous: [sha256.Size]byte(r.Data[1:])}
	if r.Data[0] != proofFormat || !p.parse(r.Data[header:end]) {
		return nil, damagedProof(r.Seq, "it cannot be parsed, and may have been written by a newer release")
	}
	return p, nil
}

// parse is the reverse of body.
func (p *Proof) parse(b []byte) bool {
	at, n := binary.Varint(b)
	if n <= 0 {
		return false
	}
	p.Time = time.UnixMicro(at).UTC()
	flows, b, ok := cutUvarint(b[n:])
	for ; ok && flows > 0; flows-- {
		size, rest, found := cutUvarint(b)
		if !found || size > uint64(len(rest)) {
			return false
		}
		p.Flows, b = append(p.Flows, string(rest[:size])), rest[size:]
	}
	const digests = len(idDigest{}) + len(linkDigest{})
	for ok && len(b) > digests {
		t := Trace{Proof: p.Seq, id: idDigest(b), link: linkDigest(b[len(idDigest{}):])}
		var packed uint64
		packed, b, ok = cutUvarint(b[digests:])
		t.Records, t.Kept = int64(packed>>1), packed&1 == 1
		p.traces = append(p.traces, t)
	}
	return ok && len(b) == 0
}

func cutUvarint(b []byte) (v uint64, rest []byte, ok bool) {
	v, n := binary.Uvarint(b)
	return v, b[max(n, 0):], n > 0
}

func damagedProof(seq int64, problem string) error {
	return fmt.Errorf("proof of removal %d: %w: %s", seq, ErrDamaged, problem)
}
