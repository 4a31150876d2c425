// Package runid makes the ids of runs whose caller gave none, and recognises them.
package runid

import (
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// Encoding keeps the order of its input, and has no letters that look like digits.
var Encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

const length = 24

// New returns 48 bits of time and 72 random ones, so that ids sort by age.
// An id grants nothing, so it need not be unguessable.
func New(now time.Time) string {
	var raw [16]byte
	var id [length]byte
	binary.BigEndian.PutUint64(raw[:], uint64(now.UnixMilli())<<16|rand.Uint64()>>48)
	binary.BigEndian.PutUint64(raw[8:], rand.Uint64())
	Encoding.Encode(id[:], raw[:15])
	return string(id[:])
}

// Derived returns an id that [New] could have made at a time, whose random bits are
// the first of a digest. The same work can so be given the same id again.
func Derived(at time.Time, digest []byte) string {
	var raw [15]byte
	binary.BigEndian.PutUint64(raw[:], uint64(at.UnixMilli())<<16)
	copy(raw[6:], digest)
	return Encoding.EncodeToString(raw[:])
}

// Time returns the time in an id, to the millisecond. It reports false if [New] cannot have made the id.
func Time(id string) (time.Time, bool) {
	if len(id) != length {
		return time.Time{}, false
	}
	raw, err := Encoding.DecodeString(id)
	if err != nil || len(raw) < 8 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(raw) >> 16)), true
}

// MadeAt reports whether [New] made the id at that time. If so, the caller of the run
// that was created then did not choose its id.
func MadeAt(id string, created time.Time) bool {
	at, ok := Time(id)
	return ok && at.UnixMilli() == created.UnixMilli()
}
