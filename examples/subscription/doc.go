// Package subscription bills a customer every month, for ever. It shows how to wait for a
// webhook until a due date, start a child run, publish a run's state, limit an undo to one
// month, and change a flow under its waiting runs.
//
// Read flow.go first, and then versions.go. To watch a few months pass in some seconds:
//
//	go run ./examples/subscription/cmd/subscription
package subscription
