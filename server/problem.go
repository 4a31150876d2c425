package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/reins/reins"
	"github.com/reins/reins/access"
	"github.com/reins/reins/diagram"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/server/api"
	"github.com/reins/reins/server/internal/metered"
)

func problem(status int, code, format string, args ...any) *api.Problem {
	return &api.Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: fmt.Sprintf(format, args...)}
}

// ProblemOf gives an error the status and code that the API would.
func ProblemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	if big, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problem(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d bytes", big.Limit)
	}
	for _, known := range []struct {
		err    error
		status int
		code   string
	}{
		{ErrOverloaded, http.StatusTooManyRequests, "overloaded"},
		{metered.ErrNoRoom, http.StatusTooManyRequests, "overloaded"},
		{metered.ErrTooSlow, http.StatusRequestTimeout, "too_slow"},
		{metered.ErrTimedOut, http.StatusRequestTimeout, "too_slow"},
		{metered.ErrTooManyValues, http.StatusUnprocessableEntity, "invalid"},
		{ErrStopping, http.StatusServiceUnavailable, "stopping"},
		{journal.ErrUnavailable, http.StatusServiceUnavailable, "store_unavailable"},
		{access.ErrRefused, http.StatusUnauthorized, "unauthenticated"},
		{reins.ErrForbidden, http.StatusForbidden, "forbidden"},
		{journal.ErrStoreWide, http.StatusForbidden, "forbidden"},
		{journal.ErrNotFound, http.StatusNotFound, "not_found"},
		{journal.ErrErased, http.StatusGone, "erased"},
		{journal.ErrDecided, http.StatusConflict, "decided"},
		{journal.ErrExpired, http.StatusConflict, "expired"},
		{journal.ErrWithdrawn, http.StatusConflict, "withdrawn"},
		{journal.ErrFinished, http.StatusConflict, "finished"},
		{journal.ErrOwned, http.StatusConflict, "running"},
		{journal.ErrDamaged, http.StatusInternalServerError, "damaged"},
		{reins.ErrIDTaken, http.StatusConflict, "id_taken"},
		{diagram.ErrTooBig, http.StatusUnprocessableEntity, "too_big"},
	} {
		if errors.Is(err, known.err) {
			return problem(known.status, known.code, "%v", err)
		}
	}
	code, coded := errors.AsType[reins.Code](err)
	status := http.StatusInternalServerError
	switch {
	case code == reins.ErrInvalid:
		status = http.StatusUnprocessableEntity
	case coded:
		status = http.StatusConflict
	}
	return problem(status, cmp.Or(string(code), "failed"), "%v", err)
}

// headersOf returns the headers that go with a problem.
func headersOf(p *api.Problem) http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {`Bearer realm="reins"`}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// WriteError answers a request with an error, as the API would. It is for [Config.Hooks] and [Config.Protocols].
func WriteError(w http.ResponseWriter, err error) {
	p := ProblemOf(err)
	maps.Copy(w.Header(), headersOf(p))
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // A write fails only if the client has gone.
}
