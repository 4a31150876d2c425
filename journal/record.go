package journal

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// recordFormat is the version of the record format, and a record's first byte.
const recordFormat = 1

// A record is its format, the first bytes of the link before it, and its
// sealed entries. Those bytes let a reader with no key say where a chain breaks.
const (
	hintSize   = 8
	headerSize = 1 + hintSize
)

// An Entry is one fact about a run. The engine gives the fields their meaning.
type Entry struct {
	Kind    string
	Time    time.Time // kept to the microsecond
	Address string
	Name    string
	Detail  []byte // JSON that the engine wrote, or empty
	Value   []byte // JSON of a user's value, or empty; entries share it, so it must not be changed
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// fields joins texts so that no two lists give the same bytes.
func fields(texts ...string) []byte {
	b := make([]byte, 0, 192)
	for _, t := range texts {
		b = appendField(b, t)
	}
	return b
}

// micros formats a time for hashing and signing.
func micros(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMicro(), 10)
}

func appendEntry(b []byte, e Entry) []byte {
	b = binary.AppendVarint(b, e.Time.UnixMicro())
	b = appendField(b, e.Kind)
	b = appendField(b, e.Address)
	b = appendField(b, e.Name)
	b = appendField(b, e.Detail)
	return appendField(b, e.Value)
}

// cutEntry parses the first entry of b. The entry shares the memory of b.
func cutEntry(b []byte) (e Entry, rest []byte, ok bool) {
	at, n := binary.Varint(b)
	if n <= 0 {
		return Entry{}, nil, false
	}
	b = b[n:]
	var f [5][]byte
	for i := range f {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return Entry{}, nil, false
		}
		end := n + int(size)
		if size > 0 {
			f[i] = b[n:end:end]
		}
		b = b[end:]
	}
	e = Entry{Kind: string(f[0]), Time: time.UnixMicro(at).UTC(), Address: string(f[1]), Name: string(f[2]), Detail: f[3], Value: f[4]}
	return e, b, true
}

// A chain is a position in a run's records. Its link commits to the run's
// identity and to every stored byte so far.
type chain struct {
	seq  int64
	link [sha256.Size]byte
}

func newChain(run Run) chain {
	identity := fields("reins run 1", run.ID, run.Flow, strconv.Itoa(run.Version), micros(run.Created))
	if run.Tenant != "" {
		identity = appendField(identity, run.Tenant)
	}
	return chain{link: sha256.Sum256(identity)}
}

// next returns the chain extended by a stored record.
func (c chain) next(record []byte) chain {
	h := sha256.New()
	h.Write(c.link[:])
	h.Write(record)
	h.Sum(c.link[:0])
	c.seq++
	return c
}

// seal makes the next record, in the memory of text if that has room. The link binds
// it to its run and position.
func (c chain) seal(aead cipher.AEAD, text []byte) []byte {
	record := slices.Grow(text, headerSize+aead.Overhead())[:headerSize+len(text)]
	copy(record[headerSize:], text)
	record[0] = recordFormat
	copy(record[1:], c.link[:hintSize])
	return aead.Seal(record[:headerSize], nil, record[headerSize:], c.link[:])
}

// open checks that a record comes next, and decrypts it in place. The text that it
// returns is for unpack. With a nil aead it only makes the check.
func (c chain) open(aead cipher.AEAD, r Record) ([]byte, error) {
	switch {
	case r.Seq != c.seq+1:
		return nil, errors.New("is missing")
	case len(r.Data) < headerSize:
		return nil, errors.New("was cut short")
	case r.Data[0] != recordFormat:
		return nil, fmt.Errorf("is not in format %d: it was replaced, or written by a newer release", recordFormat)
	case !bytes.Equal(r.Data[1:headerSize], c.link[:hintSize]):
		return nil, errors.New("does not follow from what comes before it: one of them was altered, moved or taken from another run")
	case aead == nil:
		return nil, nil
	}
	sealed := r.Data[headerSize:]
	text, err := aead.Open(sealed[:0], nil, sealed, c.link[:])
	if err != nil {
		return nil, errors.New("was altered")
	}
	return text, nil
}

// signedMessage returns the message that is signed when a run pauses or ends.
func (c chain) signedMessage(run string, s Summary) []byte {
	return fields("reins head 1", run, strconv.FormatInt(c.seq, 10), string(c.link[:]),
		string(s.Status), s.Outcome, s.Code, micros(s.Updated), micros(s.Wake))
}

// purpose binds a signal's data to the rest of its row.
func (s Signal) purpose() []byte {
	return fields("reins signal 1", s.Run, string(s.Kind), s.Request, micros(s.Time))
}
