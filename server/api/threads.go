package api

import (
	"github.com/reins/reins"
	"github.com/reins/reins/chat"
)

// Threads is a page of threads, newest first by when they began.
type Threads struct {
	Threads []reins.Thread `json:"threads"`
	Next    string         `json:"next,omitempty" doc:"Give it as after. A page that has it may be short, or even empty."`
}

// A Conversation is a thread with a page of its turns, oldest first.
type Conversation struct {
	Thread  reins.Thread `json:"thread"`
	Turns   []ThreadTurn `json:"turns"`
	Earlier string       `json:"earlier,omitempty" doc:"Give it as before, for the turns before these"`
}

// A ThreadTurn is a run, seen as a part of a conversation.
type ThreadTurn struct {
	chat.Turn
	Withheld bool `json:"withheld,omitempty" doc:"Someone else added this turn, and the caller's roles do not show its data"`
}

// A Branch asks for a new thread that begins with the history of another.
type Branch struct {
	Source string `json:"source" doc:"The name of the thread to branch"`
	Turn   string `json:"turn,omitempty" doc:"The run that is the last turn to keep; none means the newest"`
	Name   string `json:"name" doc:"The name of the new thread"`
}
