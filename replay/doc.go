// Package replay takes recorded runs through today's code.
//
// [Read] gives a run's [Recording]. [Recording.Replay] finds the first decision
// that would now differ, [Recording.Masked] makes a test fixture of it, and
// [Recording.Fork] starts a new run from one of its steps. [ReadThread] gives the
// recordings of all the turns of a conversation.
package replay
