package agui_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/reins/reins/internal/testtool"
	"github.com/reins/reins/server/internal/servertest"
)

func startDesk(t *testing.T) (*servertest.Desk, *servertest.Site) {
	desk := servertest.NewDesk()
	s := start(t, desk.Flow)
	t.Cleanup(desk.Release)
	return desk, s
}

func TestAThreadIDIsItsFirstCallersThread(t *testing.T) {
	desk, s := startDesk(t)
	ada := as(t, s, "ada", "operator", "lead")
	waiting := ada.post(200, saying("m1", "refund 7")).has("interrupt.")
	ada.post(200, resuming(waiting, "")+","+saying("m2", "hello")).has("<clerk [Heard: refund 7, hello] clerk> success.")
	ada.post(200, resuming(waiting, yes)).has(`<clerk refund{"order":"7"} =paid 7 [It says: paid 7] clerk> success.`)
	for _, role := range []string{"operator", "admin"} {
		as(t, s, role, role).post(403, saying("m1", "hello")).has("someone else's").lacks("refund")
	}
	if n := desk.Refunds.Load(); n != 1 {
		t.Errorf("there were %d refunds", n)
	}
}

func TestAFlowThatDoesNotConverseHasNoThread(t *testing.T) {
	s := start(t, servertest.Shop())
	for _, name := range []string{"ada", "ben"} {
		as(t, s, name, "operator").post(200, order("plain")).has("success.")
	}
}

func TestAClientThatDidNotStartARunGetsItsWholeText(t *testing.T) {
	_, s := startDesk(t)
	ada := as(t, s, "ada", "operator")
	whole := "<clerk [" + strings.TrimSpace(servertest.LongReply) + "] clerk> success."
	first := ada.post(200, saying("m", "long")).has(whole)
	ada.post(200, following(first)).has(whole)
	as(t, s, "vi", "viewer").post(200, following(first)).lacks("né")
}

func TestAClientThatComesBackGetsOnlyTheRest(t *testing.T) {
	desk, s := startDesk(t)
	desk.Release()
	ada := as(t, s, "ada", "operator")
	first := ada.post(200, saying("m", "slow")).has("[One, two.]")
	id := regexp.MustCompile(`"messageId":("[^"]*")`).FindStringSubmatch(first.raw)[1]
	held := fmt.Sprintf(`,"messages": [{"id": %s, "role": "assistant", "content": "One,"}]`, id)
	ada.post(200, following(first)+held).has("<clerk [ two.] clerk> success.")
}

func TestARetryTakesBackItsText(t *testing.T) {
	for name, c := range map[string]struct{ earlier, says string }{
		"with a snapshot":                {"hi", `{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"e","role":"user","content":"hi"},{"id":"m","role":"user","content":"stumble"}]}`},
		"of a conversation that is long": {strings.Repeat("hi", 1<<20), "[Wrong] reins.replaced "},
	} {
		t.Run(name, func(t *testing.T) {
			desk, s := startDesk(t)
			desk.Release()
			messages := fmt.Sprintf(`"messages": [{"id":"e","role":"user","content":%q}, {"id":"m","role":"user","content":"stumble"}]`, c.earlier)
			as(t, s, "ada", "operator").post(200, messages).has("[Wrong] ", c.says, "[Right.] clerk> success.")
		})
	}
}

func TestAThreadInTheTypeScriptClient(t *testing.T) {
	desk, s := startDesk(t)
	desk.Release()
	if output, err := testtool.Client(t, "agui-thread.mjs", "@ag-ui/client", s.URL+"/agui/desk", s.Token("ada", "admin")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
