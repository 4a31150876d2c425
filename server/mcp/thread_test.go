package mcp_test

import (
	"testing"

	"github.com/reins/reins/server"
	"github.com/reins/reins/server/internal/servertest"
)

func TestAFlowThatConversesTakesAThread(t *testing.T) {
	s := start(t, server.Limits{}, servertest.NewDesk().Flow)
	ada := as(t, s, "ada", "operator")
	ada.expect(true, "desk", `{"input": "one", "thread": "t"}`, "Heard: one")
	ada.expect(true, "desk", `{"input": "two", "thread": "t"}`, "Heard: one, two")
	ada.expect(true, "desk", `{"input": "three"}`, "Heard: three")
	ada.expect(false, "shop", `{"input": {"kind": "plain"}, "thread": "t"}`, `no argument "thread"`)
	for _, role := range []string{"operator", "admin"} {
		as(t, s, role, role).expect(false, "desk", `{"input": "four", "thread": "t"}`, "forbidden", "someone else's")
	}
}
