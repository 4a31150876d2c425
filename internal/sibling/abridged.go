package sibling

import "bytes"

// Expand works out a step's whole result from its input and its abridged result. It returns
// a function that gives a new copy of the whole at each call.
type Expand func(in, abridged any) (whole func() any)

// IsAbridged reports whether a step's recorded result leaves out what its input has. Such a
// result begins with this field. Any other result of the step is the whole value as it stands.
func IsAbridged(result []byte) bool { return bytes.HasPrefix(result, []byte(`{"same_as_input":`)) }

// A Remark is a turn in the conversation of several agents.
type Remark struct {
	Speaker string `json:"speaker"`
	Text    string `json:"text"`
}
