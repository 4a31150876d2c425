// Package reinstest tests flows with no language model, disk or waiting.
//
// A [Model] plays a script. A [Harness] runs one flow on an in-memory journal,
// with any step replaced ([Replace]), and its [Run] takes decisions, moves the
// clock, and meets events and new versions ([Action]).
// [CrashEverywhere] kills a run at every write, [Explore] tries every
// answer of the model, and a [Coverage] names the routes that no test took.
//
// No effect runs unless the test says so. docs/testing.md is the guide.
package reinstest
