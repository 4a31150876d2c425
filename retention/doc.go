// Package retention erases runs, past a window or on request, and a person's memories
// or a thread with their runs. It removes the rows of erased runs, keeps legal holds, and
// readies a backup to take a store's place.
//
// An erasure is recorded as a [reins.Act] before it is made, so that no crash
// leaves one unrecorded. It then goes in three steps: the data key gives way to a
// tombstone, the run's files are removed, and the store is scrubbed. Every prune
// repeats the last two, and so finishes what a crash cut off.
//
// A removal stores its signed [journal.Proof] in the write that takes its runs out.
// Their records are then deleted a few at a time, which every prune also finishes.
package retention
