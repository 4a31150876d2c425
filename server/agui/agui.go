package agui

import (
	"net/http"

	"github.com/reins/reins/server"
	"github.com/reins/reins/server/internal/push"
)

// Pattern is where [Handler] is usually mounted. Any other pattern must have the same wildcard.
const Pattern = "/agui/{flow}"

// Handler returns the endpoint for [server.Config.Protocols]. What it refuses
// gets the API's status and problem, and no stream.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "POST a RunAgentInput here", http.StatusMethodNotAllowed)
			return
		}
		in, err := readInput(r.Body)
		if err != nil {
			server.WriteError(w, err)
			return
		}
		t := &turn{input: in, caller: server.CallerOf(r.Context()), flow: r.PathValue("flow")}
		if err := t.begin(r.Context()); err != nil {
			server.WriteError(w, err)
			return
		}
		ctx, out := push.Open(r.Context(), w)
		defer out.Close()
		tr := newTranslator(out, in, t.run.Run)
		t.input = input{} // The stream keeps no more of the request than the translator has.
		t.stream(ctx, tr)
	})
}
