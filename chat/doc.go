// Package chat reads conversations: the turns of a thread, and a turn's reply as it arrives.
//
// A run is a turn of a thread if it is started with [reins.RunOptions.Thread]. An agent whose
// History is agent.Thread sees the turns before its own, and adds its message and its reply.
// All of that is in the runs' journals, so any process can read it at any time and at its own pace.
package chat
