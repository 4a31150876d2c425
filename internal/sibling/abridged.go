package sibling

import (
	"bytes"
	"slices"
)

// Expand works out a step's whole result from its input and its abridged result. It returns
// a function that gives a new copy of the whole at each call.
type Expand func(in, abridged any) (whole func() any)

// IsAbridged reports whether a step's recorded result leaves out what its input has. Such a
// result begins with this field. Any other result of the step is the whole value as it stands.
func IsAbridged(result []byte) bool {
	return bytes.HasPrefix(result, []byte(`{"same_as_input":{"turns":`))
}

// SplitAbridged returns the field that marks a result as abridged, and an object of its other fields.
func SplitAbridged(result []byte) (mark, added []byte) {
	_, fields, _ := bytes.Cut(result, []byte("},")) // The mark holds only numbers.
	return result[:len(result)-len(fields)], slices.Concat([]byte("{"), fields)
}

// JoinAbridged is the inverse of [SplitAbridged].
func JoinAbridged(mark, added []byte) []byte { return slices.Concat(mark, added[1:]) }

// A Remark is a turn in the conversation of several agents.
type Remark struct {
	Speaker string `json:"speaker"`
	Text    string `json:"text"`
}
